import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ModelError
from stilts.core.events import Progress
from stilts.models.ollama.client import OllamaClient
from stilts.models.ollama.entries import Listed, Running, Shown
from stilts.runtime.ollama.settings import OllamaSettings
from tests.models.ollama.serving import DONE, lines
from tests.support.runtime import ignore
from tests.support.server import Plain


@pytest.fixture
def client(mock, home):
    return OllamaClient(mock.url, home, OllamaSettings())


async def test_a_listing_says_where_each_model_runs(client, mock):
    details = {"parameter_size": "4B", "quantization_level": "Q4_K_M"}
    entries = [
        {"name": "a:4b", "size": 9, "digest": "d", "details": details},
        {"name": "b", "remote_host": "http://box.example", "remote_model": "c"},
        {"name": "d:cloud"},
        {"size": 1},
        "junk",
    ]
    mock.pages["/api/tags"] = Plain({"models": entries})
    assert await client.tags() == [
        Listed("a:4b", 9, "4B", "Q4_K_M"),
        Listed("b", remote_host="http://box.example"),
        Listed("d:cloud", remote_host="https://ollama.com"),
    ]


async def test_an_unknown_model_says_how_to_get_it(client, mock):
    mock.pages["/api/show"] = Plain({"error": "model 'm' not found"}, 404)
    with pytest.raises(ModelError, match="stilts models pull ollama:m"):
        await client.show("m")


async def test_a_pull_reports_the_bytes_of_all_its_layers(client, mock):
    mock.pages["/api/pull"] = lines(
        {"status": "pulling manifest"},
        {"status": "pulling a", "digest": "a", "total": 90},
        {"status": "pulling a", "digest": "a", "total": 90, "completed": 90},
        {"status": "pulling b", "digest": "b", "total": 10, "completed": 4},
        {"status": "success"},
    )
    events = []
    await client.pull("m", events.append)
    progress = [(e.done, e.total) for e in events if isinstance(e, Progress)]
    assert progress == [(0, 0), (0, 90), (90, 90), (94, 100)]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({"error": "pull model manifest: file does not exist"}, "There is no model m"),
        ({"error": "no space left on device"}, "no space left"),
        ({"status": "writing manifest"}, "Pull it again"),
    ],
)
async def test_a_pull_that_does_not_end_in_success_is_an_error(client, mock, last, words):
    mock.pages["/api/pull"] = lines({"status": "pulling manifest"}, last)
    with pytest.raises(ModelError, match=words):
        await client.pull("m", ignore)


async def test_cancelling_a_pull_closes_the_connection(client, mock):
    mock.pages["/api/pull"] = lines({"status": "pulling manifest"}, then="hang")
    pull = asyncio.create_task(client.pull("m", ignore))
    await asyncio.to_thread(mock.hanging.wait, 30)
    pull.cancel()
    assert await asyncio.to_thread(mock.disconnected.wait, 30)


async def test_unloading_waits_until_the_model_is_gone(client, mock):
    listings = [[{"name": "m:latest"}, {"name": "n"}], [{"name": "n"}]]
    mock.pages["/api/generate"] = Plain(DONE)
    mock.pages["/api/ps"] = lambda request: Plain({"models": listings.pop(0)})
    await client.unload("m")
    assert (mock.requests[0].body["keep_alive"], listings) == (0, [])


_KEYS = st.sampled_from(
    [
        "name",
        "size",
        "details",
        "family",
        "remote_host",
        "capabilities",
        "model_info",
        "general.architecture",
        ".context_length",
        "parameters",
    ]
)
_TEXTS = st.text(max_size=6) | st.text('stop "\\\n', max_size=12)
_VALUES = st.recursive(
    st.none() | st.integers() | _TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
)


@given(st.dictionaries(_KEYS, _VALUES))
def test_any_entry_is_read_and_is_safe_to_print(entry):
    listed, shown = Listed.of(entry), Shown.of("m", entry)
    texts = [listed.name, listed.remote_host, Running.of(entry).name, shown.family]
    assert "".join([*texts, *shown.capabilities]).isprintable()
    assert shown.context_window >= 0
