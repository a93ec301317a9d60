import pytest

from stilts.core.errors import ModelError
from stilts.models.ollama import opening
from stilts.models.ollama.entries import is_cloud_host
from stilts.runtime.machine import Machine
from stilts.runtime.settings import RuntimeSettings
from tests.models.asking import ask
from tests.models.ollama.serving import show
from tests.support.server import Plain

CLOUD = show(remote_host="https://ollama.com:443", remote_model="big")


async def test_a_cloud_model_needs_consent(ollama, mock):
    with pytest.raises(opening.ConsentNeededError, match=r"ollama\.com"):
        await ollama(CLOUD)
    assert [request.path for request in mock.requests] == ["/api/show"]


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-CLOUD"])
async def test_a_name_that_ollama_forwards_is_not_even_shown_without_consent(ollama, mock, name):
    with pytest.raises(opening.ConsentNeededError):
        await ollama(name=name)
    assert mock.requests == []


@pytest.mark.parametrize(("name", "shown"), [("m", CLOUD), ("big:cloud", show())])
async def test_a_cloud_request_says_nothing_of_loading(ollama, mock, name, shown):
    model = await ollama(shown, name=name, cloud=True, runtime=RuntimeSettings(threads=3))
    await ask(model, prefill="A", odds=True, schema={"type": "object"})
    [body] = mock.chats
    assert not {"num_ctx", "num_thread", "keep_alive", "format"} & {*body, *body["options"]}
    assert (model.capabilities.context_window, model.capabilities.prefill) == (8192, False)


async def test_a_cloud_refusal_says_how_to_sign_in(ollama, mock):
    mock.queue(Plain({"error": "unauthorized"}, 401))
    with pytest.raises(ModelError, match="ollama signin"):
        await ask(await ollama(CLOUD, cloud=True))


@pytest.mark.parametrize(
    ("shown", "words"),
    [
        (show(remote_host="http://box.example:1"), "relays ollama:m to http://box.example:1"),
        (show(remote_host=["odd"]), "relays"),
        (show(window=0, remote_host="https://ollama.com"), "context window"),
        ({"capabilities": ["embedding"]}, "cannot chat"),
    ],
)
async def test_some_models_are_refused_even_with_consent(ollama, shown, words):
    with pytest.raises(ModelError, match=words):
        await ollama(shown, cloud=True)


@pytest.mark.parametrize(
    "host",
    ["", "https://ollama.com.example", "https://example/ollama.com", "https://ollama.com@example"],
)
def test_a_lookalike_is_not_the_cloud(host):
    assert not is_cloud_host(host)


@pytest.mark.parametrize(("setting", "granted", "sent"), [(0, 8, None), (0, 2, 2), (3, 2, 3)])
async def test_threads_are_named_only_where_ollama_would_pick_wrongly(
    ollama, mock, monkeypatch, setting, granted, sent
):
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    monkeypatch.setattr(opening, "this_machine", lambda: Machine(granted, 2**33))
    await ask(await ollama(runtime=RuntimeSettings(threads=setting)))
    assert mock.chats[0]["options"].get("num_thread") == sent
