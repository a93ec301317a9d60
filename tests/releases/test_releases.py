"""What each release stored is still read by this one."""

import json
import re
import sys
from functools import partial

import pytest

from stilts.app.config import load_config
from stilts.models.probe import stored_profile
from stilts.store.sessions import Store
from tests.frontends.web.serving import running
from tests.releases import record
from tests.support import cli
from tests.support.files import contents

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they hold POSIX paths and modes")


@pytest.fixture
def stilts(base):
    return partial(cli.stilts, cwd=base / "project")


def test_nothing_names_the_machine_that_recorded_it(kept):
    text = "".join(data.decode("latin-1") for data in contents(kept).values() if data)
    assert "@BASE@/project" in text
    assert re.findall(r"(?<![\w@])/(?:tmp|home|root|Users|var|private)/\S*|://\S+", text) == []


def test_a_session_goes_on_with_its_summary_and_attachments(stilts, server):
    exported = stilts("sessions", "export", "terminal").stdout
    assert "Raise the timeout to 30" in exported and "At noon." in exported
    server.queue("Still at noon.")
    resumed = stilts("ask", "--resume-id", "terminal", "And the café?")
    assert resumed.stdout == "Still at noon.\nSources: minutes.md\n"
    sent = json.dumps(server.chats[-1]["messages"])
    for part in ("The timeout was raised.", "Keep the units", "closes at noon", "image/png"):
        assert part in sent


def test_its_turns_can_be_undone(stilts, base):
    assert [stilts("undo").returncode for _ in range(2)] == [0, 0]
    files = contents(base / "project")
    assert files["settings.txt"] == b"timeout = 5\n" and "log.txt" not in files


def test_memories_are_found_and_a_superseded_one_is_not(stilts):
    found = stilts("memory", "search", "when are releases cut").stdout
    assert "Tuesdays" in found and "Mondays" not in found
    assert "Indent with tabs" in stilts("memory", "list").stdout


def test_settings_trust_profiles_and_the_history_of_prompts_hold(base):
    config = load_config(base / "project").config
    assert (config.agent.max_steps, config.permissions.tools["run_python"]) == (17, "off")
    assert stored_profile(base / "home", "llama:mock").calls.passed == 3
    with Store(base / "home") as store:
        assert store.typed(base / "project") == ["Raise the timeout to 30"]


def test_the_web_app_has_its_chat_on_the_chosen_branch_and_its_preferences(base):
    with Store(base / "home") as store:
        session = store.find("browser")
        assert store.is_pinned(session)
    with running(base / "project") as app:
        chat, settings = json.dumps(app.chat(session.id)), app.api.get("/settings").text
    assert "Green." in chat and "Be brief." in chat and "Blue." not in chat
    assert "One line." in settings


def test_a_recorded_version_is_not_recorded_again(kept, monkeypatch):
    monkeypatch.setattr(record, "version", lambda name: kept.name)
    with pytest.raises(SystemExit, match="Raise the version"):
        record.main()
