from functools import partial

import pytest

from tests.support import cli
from tests.support.server import MockServer
from tests.support.slots import Slots


@pytest.fixture
def stilts(tmp_path):
    return partial(cli.stilts, cwd=tmp_path)


@pytest.fixture
def slots(monkeypatch, tmp_path_factory):
    with MockServer() as server:
        monkeypatch.setenv("STILTS_MODEL", "llama:mock")
        monkeypatch.setenv("STILTS_URL", server.url)
        monkeypatch.setenv("STILTS_GUIDANCE", "free")
        yield Slots(server, tmp_path_factory.mktemp("slots"))


def test_the_warmed_base_is_what_a_new_session_sends(stilts, slots):
    assert stilts("slot", "warm-base").stdout.startswith("Cached and saved")
    base = slots.held[0]
    slots.restart()
    finished = cli.events_in(stilts("ask", "--json", "Hello").stdout)[-1]
    assert finished["usage"]["cachedTokens"] == len(base) > 0


def test_the_status_knows_the_warmed_base_until_the_slot_is_used(stilts, slots):
    stilts("slot", "warm-base")
    assert "holds the fixed prompt" in stilts("slot", "status").stdout
    stilts("ask", "Hello")
    assert "holds this session" in stilts("slot", "status").stdout


def test_a_session_is_saved_restored_and_erased_by_hand(stilts, slots):
    stilts("ask", "Hello")
    held = slots.held[0]
    assert "holds this session" in stilts("slot", "status").stdout
    assert stilts("slot", "save").stdout.startswith(f"Saved {len(held)} tokens")
    slots.restart()
    assert "nothing to save" in cli.error_of(stilts("slot", "save"))
    assert stilts("slot", "restore").returncode == 0
    assert slots.held[0] == held
    assert stilts("slot", "erase").stdout.startswith(f"Erased {len(held)} tokens")
    assert "no saved cache" in cli.error_of(stilts("slot", "restore"))


def test_a_miss_is_shown_with_its_reason(stilts, slots):
    stilts("ask", "Hello")
    slots.restart()
    assert "Cache miss: the server was restarted (0 of" in stilts("ask", "--resume", "Hi").stderr


def test_it_says_when_there_are_no_slots_to_manage(stilts, slots):
    assert "no slots" in cli.error_of(stilts("slot", "status", "--model", "openai:mock"))


def test_it_needs_no_model_to_delete_files_and_downloads_none(stilts, home, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "No model is chosen" in cli.error_of(stilts("slot", "status"))
    (folder := home / "runtime" / "slots").mkdir(parents=True)
    (folder / "old.bin").write_bytes(bytes(2_000_000))
    assert stilts("slot", "erase", "--all").stdout == "Deleted 2 MB of slot files.\n"
    assert not list(folder.iterdir())
