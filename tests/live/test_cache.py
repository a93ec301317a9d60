from contextlib import aclosing

import pytest

from stilts.app.connection import ModelChoice, open_choice
from stilts.app.settings import Config
from stilts.app.slots import with_cache
from stilts.core.events import CacheMiss, Notice
from stilts.core.messages import Message
from stilts.core.model import Request, Slot
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings
from tests.models.asking import TOOLS, ask
from tests.support.runtime import client_of, ignore

pytestmark = pytest.mark.live

WINDOW = 1024
SYSTEM = Message.system("Answer briefly.")


@pytest.fixture
def complaints():
    return []


@pytest.fixture
def connect(live_home, live_model, complaints):
    def emit(event):
        if isinstance(event, CacheMiss | Notice):
            complaints.append(event.content)

    async def connect(session="one", **runtime):
        config = Config(
            context_window=WINDOW,
            sampling={"temperature": 0, "max_tokens": 4},
            runtime={"threads": 1, **runtime},
        )
        model = await open_choice(ModelChoice(live_model.name, ""), config, emit)
        return with_cache(model, config, session, emit, resumable=True)

    return connect


@pytest.fixture
def server(live_home):
    return EmbeddedServer(live_home, RuntimeSettings(threads=1, speculation=True))


def talk(word, times):
    return [SYSTEM, Message.user(f"{word} " * times)]


async def reread(model, messages, **fields):
    usage = (await ask(model, messages, **fields)).usage
    return usage.prompt_tokens - usage.cached_tokens


async def test_a_count_is_exact_and_the_base_survives_a_restart(connect, server, complaints):
    model = await connect()
    await model.warm_base(Request([SYSTEM], TOOLS))
    await server.stop()
    model, asked = await connect("two"), talk("river", 3)
    usage = (await ask(model, asked, tools=TOOLS)).usage
    assert await model.count(Request(asked, TOOLS)) == usage.prompt_tokens
    assert usage.prompt_tokens - usage.cached_tokens < 16 < usage.cached_tokens
    usage = (await ask(model, asked, prefill="The river", slot=Slot.SIDE)).usage
    assert await model.count(Request(asked, prefill="The river")) == usage.prompt_tokens
    assert complaints == []


async def test_a_session_survives_a_restart_and_a_side_call_that_needs_its_room(
    connect, server, live_home, complaints
):
    async with aclosing(await connect()) as model:
        await ask(model, talk("river", 600))
    [file] = (live_home / "runtime" / "slots").glob("*.bin")
    assert not file.stat().st_mode & 0o077
    await server.stop()
    async with aclosing(await connect()) as model:
        assert await reread(model, talk("river", 600)) <= 1
        longer = [*talk("river", 600), Message.assistant("Yes."), Message.user("lamp " * 100)]
        await ask(model, longer)
        await ask(model, talk("stone", 500), slot=Slot.SIDE, max_tokens=4)
        assert "is empty" in await model.slot_status()
        assert await reread(model, longer) <= 1

        await ask(model, talk("horse", 200), slot=Slot.SIDE, max_tokens=4)
        longest = [*longer, Message.assistant("Yes."), Message.user("winter " * 200)]
        assert await reread(model, longest) < 230
        await model.erase_slot()
        await ask(model, talk("river", 600))
        await server.stop()
    assert await server.status() is None, "Closing must not start a server."
    assert complaints == []


async def test_a_questions_examples_outlive_the_server_and_a_full_window(
    connect, server, complaints
):
    def asked(text):
        return [*talk("stone", 500), Message.assistant("Yes."), Message.user(text)]

    fields = {"slot": Slot.SIDE, "fixed": 3, "max_tokens": 1, "odds": True}
    await ask(await connect(), talk("horse", 900), slot=Slot.SIDE)
    first = await ask(await connect(), asked("Which river?"), **fields)
    await server.stop()
    again = await ask(await connect(), asked("Which river?"), **fields)
    assert first.usage.cached_tokens < 500 < again.usage.cached_tokens
    assert again.odds[0] == pytest.approx(first.odds[0], abs=0.01)

    model = await connect()
    await ask(model, talk("child", 300), slot=Slot.SIDE)
    assert (await ask(model, asked("Which horse?"), **fields)).usage.cached_tokens > 500
    assert await reread(model, talk("child", 300), slot=Slot.SIDE) <= 1

    await ask(model, talk("river", 600))
    await ask(model, asked("Which lamp?"), **fields)
    assert await reread(model, talk("river", 600)) <= 1
    assert complaints == []


async def test_speculation_keeps_to_grammars_and_gives_the_first_odds(connect, server, live_model):
    line = "The quick brown fox jumps over the lazy dog and runs far away from the old farm."
    asked = [Message.user(f"{line}\n{line}\nRepeat that line.")]
    fields = {"choices": [line], "odds": True, "max_tokens": 64}
    plain = await ask(await connect(), asked, **fields)
    model = await connect(speculation=True)
    drafted = await ask(model, asked, **fields)
    assert drafted.message.text == plain.message.text == line
    assert drafted.odds[0] == pytest.approx(plain.odds[0], abs=0.01)

    other = line.replace("lazy dog", "tall gate")
    assert (await ask(model, asked, choices=[other], max_tokens=64)).message.text == other
    async with client_of(server.lease(live_model.name, live_model.path, WINDOW, ignore)) as client:
        body = {"prompt": f"{line}\n" * 3, "n_predict": 24, "temperature": 0, "n_probs": 2}
        body["grammar"] = f'root ::= "{line}"'
        assert (await client.post("/completion", json=body)).json()["timings"]["draft_n_accepted"]
