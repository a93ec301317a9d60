import pytest

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Notice
from stilts.models.addresses import server_endpoint
from stilts.models.opening import open_model
from stilts.models.reference import ServerReference
from stilts.models.settings import Sampling
from stilts.runtime.defaults import FALLBACK_REPO, first_repo, pull_first_model
from stilts.runtime.library import Library
from stilts.runtime.machine import this_machine
from tests.support.checkpoint import WINDOW, checkpoint
from tests.support.runtime import hub, library, server, tiny

__all__ = ["hub", "library", "server", "tiny"]

FIRST_REPO = first_repo(this_machine())


@pytest.fixture
def notices():
    return []


@pytest.fixture
def options(home, hub, server, notices):
    return {
        "home": home,
        "context_window": 16384,
        "runtime": hub.settings,
        "sampling": Sampling(),
        "emit": lambda event: isinstance(event, Notice) and notices.append(event.content),
    }


async def name_of(reference, options):
    model = await open_model(reference, url="", **options)
    await model.aclose()
    assert model.capabilities.context_window == WINDOW
    return model.name


async def first_model(options):
    model, lasting = await pull_first_model(
        Library(options["home"], options["runtime"]), options["emit"]
    )
    return model.name, lasting


async def test_a_models_name_reopens_it_without_traffic(hub, library, options, monkeypatch):
    name = await name_of("hf:test/tiny", options)
    hub.requests.clear()
    for reference in (name, "TINY", "test/tiny", "tiny:q8_0"):
        assert await name_of(reference, options) == "hf:test/tiny:Q8_0"
    path = library.find("tiny").path
    monkeypatch.chdir(path.parent)
    assert await name_of(path.name, options) == str(path)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("nope", "Unknown model nope. Installed: hf:test/tiny:Q8_0"),
        ("some/repo", "stilts models pull some/repo"),
        ("missing.gguf", "no model file at .*missing.gguf"),
    ],
)
async def test_an_unknown_model_gives_one_line(tiny, options, reference, message):
    with pytest.raises(ModelError, match=message):
        await name_of(reference, options)


async def test_the_first_model_is_announced_and_may_be_remembered(hub, tiny, options, notices):
    hub.repos[FIRST_REPO] = {"qwen-Q4_K_M.gguf": tiny.path.read_bytes()}
    assert await first_model(options) == (f"hf:{FIRST_REPO}:Q4_K_M", True)
    assert FIRST_REPO in notices[0]


async def test_a_refusal_falls_back_without_a_lasting_choice(hub, options, notices):
    hub.repos[FALLBACK_REPO] = checkpoint()
    assert await first_model(options) == (f"hf:{FALLBACK_REPO}:Q8_0", False)
    assert any("refused" in notice and FALLBACK_REPO in notice for notice in notices)


async def test_without_a_hub_an_installed_model_stands_in(hub, library, tiny, options, notices):
    hub.__exit__()
    assert await first_model(options) == (tiny.name, False)
    assert tiny.name in notices[-1]
    library.remove(tiny)
    with pytest.raises(ModelError, match=r"Cannot reach .* No model is installed"):
        await first_model(options)


@pytest.mark.parametrize(
    ("kind", "typed", "url"),
    [
        ("llama", "", "http://127.0.0.1:8080"),
        ("llama", "localhost:9/v1/", "http://localhost:9"),
        ("llama", "HTTP://[::1]:9/base/", "http://[::1]:9/base"),
        ("openai", "127.0.0.1:9", "http://127.0.0.1:9/v1"),
        ("openai", "http://box/v1/chat/completions", "http://box/v1"),
        ("openai", "box.local/api/v3/", "http://box.local/api/v3"),
        ("openai", "api.example.com", "https://api.example.com/v1"),
    ],
)
def test_addresses_are_taken_as_people_type_them(kind, typed, url):
    assert server_endpoint(ServerReference(kind, "m"), typed).url == url


@pytest.mark.parametrize(
    "typed", ["", "ftp://box", "http://", "box:port", "a b", "[::1", "b:99999"]
)
def test_a_bad_address_is_a_usage_error(typed):
    with pytest.raises(UsageError, match="such as"):
        server_endpoint(ServerReference("openai", "m"), typed)


@pytest.mark.parametrize("typed", ["http://me:secret@box", "box/v1?key=secret"])
def test_a_secret_in_an_address_is_refused_and_not_repeated(typed):
    with pytest.raises(UsageError, match="STILTS_API_KEY") as caught:
        server_endpoint(ServerReference("openai", "m"), typed)
    assert "secret" not in str(caught.value)


def test_openais_key_is_for_openai_alone(monkeypatch):
    def key_for(url):
        return server_endpoint(ServerReference("openai", "m"), url).api_key

    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    assert key_for("api.openai.com") == "theirs"
    assert key_for("http://api.openai.com") == key_for("api.openai.com.example") == ""
    monkeypatch.setenv("STILTS_API_KEY", "ours\n")
    assert key_for("127.0.0.1:9") == "ours"
