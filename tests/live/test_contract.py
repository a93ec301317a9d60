"""What every adapter owes its callers, checked against real servers."""

import asyncio
import json
from contextlib import aclosing

import pytest

from stilts.core.errors import ContextOverflowError
from stilts.core.events import CacheMiss
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Prefilling, Reply, Request, Slot, TextDelta
from stilts.models.cache.model import WatchedModel
from stilts.models.opening import open_model
from stilts.models.settings import Sampling
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings
from tests.live.servers import OLLAMA_MODEL, WINDOW
from tests.models.asking import TOOLS, ask, stream
from tests.support.runtime import ignore

pytestmark = pytest.mark.live

SYSTEM = Message.system("You are a helpful assistant.")
QUESTION = [SYSTEM, Message.user("What is the capital of France?")]
OPENING = "The capital of France is"
# Threads wait for each other at every step, so on a busy machine one is many times faster.
RUNTIME = RuntimeSettings(threads=1)

LLAMA_CPP = ("embedded", "llama")
CONTINUING = (*LLAMA_CPP, "ollama")
EVERY = (*CONTINUING, "openai")


def on(adapters):
    return pytest.mark.parametrize("model", adapters, indirect=True)


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("contract")
    yield home
    asyncio.run(EmbeddedServer(home, RUNTIME).stop())


@pytest.fixture
def model(request, live_model, shared_home):
    match request.param:
        case "embedded":
            reference, url = str(live_model.path), ""
        case "ollama":
            reference, url = f"ollama:{OLLAMA_MODEL}", request.getfixturevalue("ollama_url")
        case kind:
            reference, url = f"{kind}:tiny", request.getfixturevalue("llama_url")
    return asyncio.run(
        open_model(
            reference,
            url=url,
            home=shared_home,
            context_window=WINDOW,
            runtime=RUNTIME,
            sampling=Sampling(temperature=0, max_tokens=16),
            emit=ignore,
        )
    )


@on(EVERY)
async def test_deltas_add_up_to_exactly_one_reply(model):
    *deltas, reply = await stream(model, QUESTION)
    assert not any(isinstance(delta, Reply) for delta in deltas)
    assert "".join(d.text for d in deltas if isinstance(d, TextDelta)) == reply.message.text
    assert "Paris" in reply.message.text
    assert reply.usage.prompt_tokens == 27
    assert reply.usage.output_tokens > 0
    assert model.capabilities.context_window == WINDOW


@on(EVERY)
async def test_the_output_cap_cuts_a_reply_off_and_a_stop_does_not(model):
    capped = await ask(model, QUESTION, max_tokens=2)
    assert (capped.message.text, capped.cut_off) == ("The capital", True)
    stopped = await ask(model, QUESTION, stop=[" France"], verbatim=True)
    assert (stopped.message.text, stopped.cut_off) == ("The capital of", False)


@on(EVERY)
async def test_a_follow_up_reports_no_cache_miss(model):
    events = []
    watched = WatchedModel(model, events.append)
    first = [SYSTEM, Message.user("river stone cloud " * 100)]
    reply = await ask(watched, first, max_tokens=2)
    later = await ask(watched, [*first, reply.message, Message.user("And?")], max_tokens=2)
    assert not any(isinstance(event, CacheMiss) for event in events)
    # Only the newest versions of Ollama say what they reused.
    is_silent = model.name.startswith("ollama:") and not later.usage.cached_tokens
    assert is_silent or later.usage.cached_tokens >= reply.usage.prompt_tokens


@on(CONTINUING)
async def test_tools_and_past_calls_reach_a_model_whose_template_drops_them(model):
    assert not model.capabilities.native_calls
    call = ToolCall(name="read_file", arguments={"path": "word " * 20})
    history = [*QUESTION, Message.assistant(calls=(call,)), Message.result(call, "Paris")]
    plain = await ask(model, QUESTION, max_tokens=1)
    taught = await ask(model, QUESTION, max_tokens=1, tools=TOOLS)
    replayed = await ask(model, history, max_tokens=1, tools=TOOLS)
    assert plain.usage.prompt_tokens < taught.usage.prompt_tokens
    assert taught.usage.prompt_tokens + 20 < replayed.usage.prompt_tokens


@on(EVERY)
async def test_a_prompt_past_the_window_is_an_overflow(model):
    old = [Message.user("word " * 2 * WINDOW), Message.assistant("Yes.")]
    for fields in ({}, {"prefill": OPENING}):
        with pytest.raises(ContextOverflowError):
            await ask(model, [*old, Message.user("Go on.")], **fields)


@on(EVERY)
async def test_leaving_in_mid_reply_frees_the_server(model):
    endless = Request([Message.user("Count from 1 to 5000: 1, 2, 3,")], max_tokens=WINDOW // 2)
    async with aclosing(model.stream(endless)) as deltas:
        while not isinstance(await anext(deltas), TextDelta):
            pass
    assert "Paris" in (await ask(model, QUESTION)).message.text


@on(EVERY)
async def test_a_count_is_exact_or_absent(model):
    counted = await model.count(Request(QUESTION))
    assert counted in (None, (await ask(model, QUESTION, max_tokens=1)).usage.prompt_tokens)


@on(CONTINUING)
async def test_a_prefill_is_continued_and_not_repeated(model):
    able = model.capabilities
    assert (able.prefill, able.constraints, able.odds) == (True, True, True)
    reply = await ask(model, QUESTION, prefill=OPENING, stop=["."], verbatim=True, slot=Slot.SIDE)
    assert reply.message.text == " Paris"


@on(CONTINUING)
async def test_a_verbatim_reply_keeps_its_white_space(model):
    asked = [SYSTEM, Message.user("Write a function that doubles x.")]
    reply = await ask(model, asked, prefill="```python\ndef twice(x):", max_tokens=2, verbatim=True)
    assert reply.message.text.startswith("\n    ")


@on(CONTINUING)
async def test_a_choice_comes_with_the_odds_from_before_the_constraint(model):
    reply = await ask(model, QUESTION, prefill=OPENING, choices=[" Rome", " the city"], odds=True)
    assert reply.message.text == "the city"
    assert reply.odds[0][" Paris"] == pytest.approx(0.99, abs=0.02)


@on(CONTINUING)
@pytest.mark.parametrize(
    ("prefill", "choices", "expected"),
    [
        (OPENING, [" Paris or Rome", " Paris.", " Lyon"], {" Paris."}),
        (f"{OPENING} Paris.", ["\nZebra", "Okapi"], {"\nZebra"}),
        ("", ['q"7\\é', "<zx>\n9"], {'q"7\\é', "<zx>\n9"}),
    ],
    ids=["shared start", "where the reply would end", "none likely"],
)
async def test_the_reply_is_exactly_one_of_the_choices(model, prefill, choices, expected):
    reply = await ask(model, QUESTION, prefill=prefill, choices=choices, verbatim=True)
    assert reply.message.text in expected


@on(CONTINUING)
async def test_a_schema_is_obeyed(model):
    city = {"enum": ["Paris", "Rome"]}
    schema = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    schema["additionalProperties"] = False
    reply = await ask(model, QUESTION, schema=schema, max_tokens=24)
    assert json.JSONDecoder().raw_decode(reply.message.text)[0]["city"] in city["enum"]


@on(LLAMA_CPP)
async def test_leaving_during_prefill_stops_the_server(model):
    long = Request([Message.user("word " * 1900)])
    async with aclosing(model.stream(long)) as deltas:
        progress = await anext(deltas)
    assert isinstance(progress, Prefilling)
    # This waits its turn at the slot, and then says how far the first had got.
    async with aclosing(model.stream(long)) as deltas:
        assert (await anext(deltas)).cached < progress.total - 100
