import pytest

from stilts.app.config import load_config
from stilts.app.vision import looker
from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.errors import ToolError
from stilts.core.events import Notice
from stilts.store.sessions import Store
from tests.models.ollama.serving import says, show
from tests.support.inventory import CLOUD, llama_server, ollama
from tests.support.pictures import plain
from tests.support.server import MockServer, Plain, llama_props, say

__all__ = ["llama_server", "ollama"]

SEES = ["completion", "vision"]


@pytest.fixture
def events():
    return []


@pytest.fixture
def look(tmp_path, events):
    async def look(log=None, **flags):
        config = load_config(tmp_path, flags).config
        return await looker(config, events.append, log)(plain(), "Which colour?")

    return look


async def test_llama_server_gets_the_image_on_the_side_slot(llama_server, look, events):
    llama_server.pages["/props"] = Plain(llama_props() | {"modalities": {"vision": True}})
    llama_server.queue(say(" Red.", finish="length"))
    assert await look(model="llama:own") == "Red."
    [chat] = llama_server.chats
    image, question = chat["messages"][0]["content"]
    assert image["image_url"]["url"].startswith("data:image/png;base64,")
    assert (question["text"], chat["id_slot"]) == ("Which colour?", 1)
    assert any(isinstance(event, Notice) and "cut short" in event.content for event in events)


async def test_a_model_that_cannot_see_is_sent_nothing_and_ocr_is_offered(llama_server, look):
    with pytest.raises(ToolError, match=r"llama:own cannot see images.*OCR"):
        await look(model="llama:own")
    assert llama_server.chats == []


async def test_the_refusal_names_a_model_that_can_see(ollama, look):
    ollama.add("blind")
    ollama.add("eyes", capabilities=SEES)
    with pytest.raises(ToolError, match=r"ollama:blind cannot see images.*ollama:eyes"):
        await look(model="ollama:blind")


@pytest.mark.parametrize("model", [None, "auto"])
async def test_with_no_model_named_one_that_sees_is_picked(ollama, look, model):
    ollama.add("blind", "27B")
    ollama.add("eyes", capabilities=SEES)
    ollama.says("Red.")
    assert await look(model=model) == "Red."
    assert ollama.asked == ["eyes"]


async def test_with_no_model_at_all_none_is_downloaded(look, home):
    with pytest.raises(ToolError, match=r"No model on this machine can see.*OCR"):
        await look()
    assert not (home / "models").exists()


async def test_an_image_never_goes_to_the_cloud(ollama, look):
    ollama.add("big", capabilities=SEES, remote_host=CLOUD)
    with pytest.raises(ToolError, match=r"ollama\.com.*OCR"):
        await look(model="ollama:big")
    assert ollama.chats == []


async def test_silence_is_not_an_answer(ollama, look):
    ollama.add("eyes", capabilities=SEES)
    ollama.says(" ")
    with pytest.raises(ToolError, match="said nothing"):
        await look(model="ollama:eyes")


async def test_the_setting_comes_before_the_sessions_model_and_that_before_a_flag(
    ollama, look, home, tmp_path
):
    for name in ("flagged", "current", "set"):
        ollama.add(name, capabilities=SEES)
    ollama.says("Red.", "Red.")
    with Store(home) as store:
        store.set_model(session := store.create(tmp_path), "ollama:current", "")
        await look(store.read(session), model="ollama:flagged")
        await look(store.read(session), model="ollama:flagged", **{"routing.vision": "ollama:set"})
    assert ollama.asked == ["current", "set"]


async def test_a_look_at_a_picture_loads_ollamas_model_as_the_session_does(tmp_path):
    (tmp_path / "a.png").write_bytes(plain())
    with MockServer(chat_path="/api/chat") as server:
        server.pages["/api/show"] = Plain(show("vision", "tools"))
        server.pages |= dict.fromkeys(("/api/ps", "/api/tags"), Plain({"models": []}))
        server.default = says("Red.")
        flags = {"model": "ollama:m", "url": server.url, "context_window": 6000, "guidance": "free"}
        async with open_session(Launch(tmp_path), lambda event: None, **flags) as session:
            await session.run(Prompt(text="Hi."))
            await session.command('/tool document_ingest {"path": "a.png", "vision": true}')
    assert [chat["options"]["num_ctx"] for chat in server.chats] == [6000, 6000]
