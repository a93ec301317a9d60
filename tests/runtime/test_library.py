import asyncio
import shutil
from types import SimpleNamespace

import pytest

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Notice, Progress
from stilts.runtime.errors import HubRefusedError, HubUnreachableError
from stilts.runtime.hub import _client
from stilts.runtime.library import Library
from stilts.runtime.projectors import projector_of
from tests.support.hub import Hub
from tests.support.runtime import ignore

REPO, FILE = "maker/Big-GGUF", "big-Q4_K_M.gguf"


@pytest.fixture
def gguf(hub, tiny, library):
    data = tiny.path.read_bytes() + bytes(range(256)) * 4096
    library.remove(tiny)
    hub.repos[REPO] = {FILE: data, "big-Q8_0.gguf": data, "README.md": b""}
    hub.requests.clear()
    return data


async def interrupted_pull(hub, library):
    hub.cuts = [1000, 0]
    with pytest.raises(HubUnreachableError, match="resume"):
        await library.pull(REPO, "", ignore)
    hub.requests.clear()


async def test_a_pull_is_announced_shows_progress_and_fetches_one_file(hub, library, gguf):
    events = []
    model = await library.pull(REPO, "", events.append)
    assert (model.name, model.path.read_bytes()) == (f"hf:{REPO}:Q4_K_M", gguf)
    assert hub.downloads() == [(FILE, None)]
    assert isinstance(events[0], Notice)
    assert REPO in events[0].content
    assert (events[-1].done, events[-1].total) == (len(gguf), len(gguf))
    assert library.list() == [model]


async def test_a_pull_brings_the_projector_which_is_no_model_itself(hub, library, gguf):
    hub.repos[REPO] |= {"MMPROJ-vl-F32.gguf": b"larger", "MMPROJ-vl-F16.gguf": b"lens"}
    model = await library.pull(REPO, "", ignore)
    assert [name for name, _ in hub.downloads()] == [FILE, "MMPROJ-vl-F16.gguf"]
    assert [file.name for file in model.files] == [FILE]
    assert projector_of(model.path).read_bytes() == b"lens"
    assert model.size == len(gguf) + len(b"lens")


async def test_an_installed_model_causes_no_traffic(hub, library, gguf):
    model = await library.pull(REPO, "q8_0", ignore)
    hub.requests.clear()
    assert await library.pull(REPO.upper(), "", ignore) == model
    assert await library.pull(REPO, "Q8_0", ignore) == model
    assert hub.requests == []


async def test_a_wrong_quant_lists_the_available_ones(library, gguf):
    with pytest.raises(ModelError, match=r"no Q2_K\. Choose from: Q4_K_M, Q8_0\."):
        await library.pull(REPO, "Q2_K", ignore)


async def test_every_part_of_a_split_model_is_fetched(hub, library, gguf):
    parts = [f"Q6_K/big-Q6_K-0000{n}-of-00002.gguf" for n in (1, 2)]
    hub.repos[REPO] |= dict.fromkeys(parts, gguf)
    model = await library.pull(REPO, "Q6_K", ignore)
    assert [f"Q6_K/{file.name}" for file in model.files] == parts


async def test_a_dropped_connection_is_picked_up_at_once(hub, library, gguf):
    hub.cuts = [1000]
    assert (await library.pull(REPO, "", ignore)).path.read_bytes() == gguf
    assert hub.downloads() == [(FILE, None), (FILE, "bytes=1000-")]


@pytest.mark.parametrize("honours_ranges", [True, False])
async def test_a_later_pull_resumes(hub, library, gguf, honours_ranges):
    await interrupted_pull(hub, library)
    assert library.list() == []
    hub.honours_ranges = honours_ranges
    assert (await library.pull(REPO, "", ignore)).path.read_bytes() == gguf
    assert hub.downloads() == [(FILE, "bytes=1000-")]


async def test_bytes_of_an_older_revision_are_not_reused(hub, library, gguf):
    await interrupted_pull(hub, library)
    hub.revision = "b" * 40
    await library.pull(REPO, "", ignore)
    assert hub.downloads() == [(FILE, None)]


async def test_cancelling_keeps_the_downloaded_bytes(hub, library, gguf):
    seen = []

    def cancel_on_progress(event):
        if isinstance(event, Progress):
            seen.append(event.done)
            pull.cancel()

    pull = asyncio.create_task(library.pull(REPO, "", cancel_on_progress))
    with pytest.raises(asyncio.CancelledError):
        await pull
    assert (await library.pull(REPO, "", ignore)).path.read_bytes() == gguf
    assert int(hub.downloads()[-1][1][6:-1]) >= seen[-1] > 0


async def test_an_unfinished_pull_can_be_discarded(hub, library, gguf, home):
    await interrupted_pull(hub, library)
    assert library.discard_unfinished(REPO)
    assert not list(home.rglob("*.part"))
    assert not library.discard_unfinished(REPO)


async def test_a_damaged_download_is_never_installed(hub, library, gguf):
    hub.damages = True
    with pytest.raises(ModelError, match="damaged"):
        await library.pull(REPO, "", ignore)
    assert library.list() == []
    hub.damages = False
    assert (await library.pull(REPO, "", ignore)).path.read_bytes() == gguf


async def test_a_file_that_is_no_gguf_is_never_installed(hub, library):
    hub.repos[REPO] = {FILE: b"<html>"}
    with pytest.raises(ModelError, match="not a valid GGUF"):
        await library.pull(REPO, "", ignore)
    assert library.list() == []


async def test_the_token_does_not_follow_a_redirect_but_the_checksum_does(hub, library, gguf):
    with Hub() as hub.store:
        hub.store.repos[REPO] = {FILE: gguf[::-1]}
        with pytest.raises(ModelError, match="damaged"):
            await library.pull(REPO, "", ignore)
    assert {headers["Authorization"] for *_, headers in hub.requests} == {"Bearer test-token"}
    assert {headers["Authorization"] for *_, headers in hub.store.requests} == {None}


async def test_two_pulls_at_once_download_once(hub, library, gguf, home):
    pulls = (each.pull(REPO, "", ignore) for each in (library, Library(home, hub.settings)))
    first, second = await asyncio.gather(*pulls)
    assert first == second
    assert hub.downloads() == [(FILE, None)]


async def test_a_full_disk_is_noticed_before_the_weights_are_fetched(hub, library, monkeypatch):
    room_for_the_checkpoint_alone = len(hub.repos["test/tiny"]["model.safetensors"]) + 10
    usage = SimpleNamespace(free=room_for_the_checkpoint_alone)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ModelError, match="Not enough disk space"):
        await library.pull("test/tiny", "", ignore)
    assert "model.safetensors" not in dict(hub.downloads())


async def test_a_refusal_names_the_repository(library):
    with pytest.raises(HubRefusedError, match=r"maker/secret \(HTTP 403\)"):
        await library.pull("maker/secret", "", ignore)


async def test_offline_mode_is_obeyed(hub, library, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(HubUnreachableError, match="HF_HUB_OFFLINE"):
        await library.pull("test/tiny", "", ignore)
    assert hub.requests == []


@pytest.mark.parametrize("repo", ["tiny", "../up", "a/..", "a/b/c", "a/b?x=1", ""])
async def test_a_malformed_repository_name_is_refused(hub, library, repo):
    with pytest.raises(UsageError, match="OWNER/REPO"):
        await library.pull(repo, "", ignore)
    assert hub.requests == []


async def test_short_names_find_a_model_unless_ambiguous(hub, library, gguf):
    eight, four = [await library.pull(REPO, quant, ignore) for quant in ("Q8_0", "Q4_K_M")]
    assert library.find("big") == library.find("BIG-gguf") == four
    assert library.find("big", "q8_0") == eight
    with pytest.raises(ModelError, match=f"Unknown model small. Installed: hf:{REPO}:Q4_K_M"):
        library.find("small")
    hub.repos["other/Big"] = hub.repos[REPO]
    await library.pull("other/Big", "", ignore)
    with pytest.raises(ModelError, match="could be any of"):
        library.find("big")


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0", "hub.localhost", "[::ffff:127.0.0.1]"])
async def test_a_hub_on_this_machine_is_never_proxied(host):
    async with _client(f"http://{host}:1") as client:  # Nothing is dialled.
        assert not client.trust_env
