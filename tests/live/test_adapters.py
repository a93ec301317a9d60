import asyncio
from contextlib import aclosing

import pytest

from stilts.core.errors import ContextOverflowError
from stilts.core.messages import Message
from stilts.core.model import Prefilling, Request, TextDelta
from stilts.models.llama import LlamaModel
from stilts.models.openai import OpenAIModel
from stilts.models.settings import Sampling
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings
from tests.models.asking import TOOLS, ask, stream
from tests.support.runtime import client_of, ignore

pytestmark = pytest.mark.live

QUESTION = [Message.user("What is the capital of France?")]
SAMPLING = Sampling(temperature=0, max_tokens=16)
WINDOW = 2048


@pytest.fixture(scope="module")
def lease(live_model, tmp_path_factory):
    server = EmbeddedServer(tmp_path_factory.mktemp("served"), RuntimeSettings(threads=1))
    yield server.lease(live_model.name, live_model.path, WINDOW, ignore)
    asyncio.run(server.stop())


@pytest.fixture
async def model(lease):
    return await LlamaModel.connect("m", "m", lease, SAMPLING, WINDOW)


@pytest.mark.parametrize("adapter", [LlamaModel, OpenAIModel])
async def test_a_reply_streams_and_the_next_request_reuses_its_prompt(lease, adapter):
    model = await adapter.connect("m", "m", lease, SAMPLING, WINDOW)
    *deltas, reply = await stream(model, QUESTION)
    assert "Paris" in reply.message.text
    assert "".join(d.text for d in deltas if isinstance(d, TextDelta)) == reply.message.text
    later = await ask(model, [*QUESTION, reply.message, Message.user("And of Spain?")])
    assert later.usage.cached_tokens >= reply.usage.prompt_tokens


async def test_tools_reach_a_model_whose_template_drops_them(model):
    assert not model.capabilities.native_calls
    plain = await ask(model, QUESTION, max_tokens=1)
    taught = await ask(model, QUESTION, max_tokens=1, tools=TOOLS)
    assert taught.usage.prompt_tokens > plain.usage.prompt_tokens


async def test_a_choice_follows_a_prefill_and_comes_with_odds(model):
    choices = [" Paris", " Rome"]
    prefill = "The capital of France is"
    reply = await ask(model, QUESTION, prefill=prefill, choices=choices, odds=True)
    assert reply.message.text == "Paris"
    assert reply.odds[0][" Paris"] > 0.5


async def test_a_prompt_past_the_window_is_an_overflow(model):
    with pytest.raises(ContextOverflowError):
        await ask(model, [Message.user("word " * WINDOW)])


async def test_leaving_during_prefill_stops_the_server(model, lease):
    async with aclosing(model.stream(Request([Message.user("word " * 1900)]))) as deltas:
        progress = await anext(deltas)
    assert isinstance(progress, Prefilling)
    async with client_of(lease) as client:
        while (await client.get("/slots")).json()[0]["is_processing"]:
            await asyncio.sleep(0.2)
    async with aclosing(model.stream(Request([Message.user("word " * 1900)]))) as deltas:
        assert (await anext(deltas)).cached < progress.total - 100
