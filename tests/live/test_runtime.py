import pytest

from stilts.core.messages import Message
from stilts.core.model import Request, Slot
from stilts.models.opening import open_model
from stilts.models.settings import Sampling
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings
from tests.support.runtime import ignore

pytestmark = pytest.mark.live

QUESTION = "What is the capital of France?"


@pytest.fixture
async def model(live_home, live_model):
    model = await open_model(
        live_model.name,
        url="",
        home=live_home,
        context_window=16384,
        runtime=RuntimeSettings(threads=1),
        sampling=Sampling(),
        emit=ignore,
    )
    yield model
    await model.aclose()


async def ask(model, text, slot=Slot.MAIN):
    request = Request([Message.user(text)], max_tokens=16, temperature=0, slot=slot)
    *_, reply = [delta async for delta in model.stream(request)]
    return reply


async def test_the_converted_model_talks_sense(model):
    assert model.capabilities.context_window == 8192
    assert "Paris" in (await ask(model, QUESTION)).message.text


async def test_a_side_call_leaves_the_main_cache_alone(model):
    await ask(model, QUESTION)
    await ask(model, "Name a colour.", Slot.SIDE)
    usage = (await ask(model, QUESTION)).usage
    assert usage.cached_tokens >= usage.prompt_tokens - 1


async def test_an_open_model_outlives_its_server(model, live_home):
    assert await EmbeddedServer(live_home, RuntimeSettings()).stop()
    assert "Paris" in (await ask(model, QUESTION)).message.text
