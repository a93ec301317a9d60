"""/tasks, and the tasks of a whole session."""

import sys

import pytest

from stilts.core.events import BackgroundTasks
from tests.support.model import ScriptedModel, calls, talking_to
from tests.support.sandbox import until, working_in

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell")

DAEMON = "sleep 60 & touch up; wait"


async def test_a_session_lists_shows_and_stops_its_tasks_and_ends_the_rest(tmp_path):
    root = tmp_path.resolve()
    server = calls("run_shell", command="echo ready; sleep 60", background=True)
    other = calls("run_shell", command=DAEMON, background=True)
    model = ScriptedModel(server, other, "Started.", "I see.")
    async with talking_to(model, root) as talk:
        await talk.ask("Start them.")
        await until(talk.session.setup.toolbox.context.sandbox.jobs.find(1).output.text)
        lines = ("/tasks", "/tasks 1", "/tasks stop 1", "/tasks stop", "/tasks 3")
        listed, shown, stopped, *slips = [await talk.session.command(line) for line in lines]
        await talk.ask("And now?")
        await until((root / "up").exists)
    assert listed.content == f"Task 1 (echo ready; sleep 60): running\nTask 2 ({DAEMON}): running"
    assert shown.content.endswith("running\nready")
    assert stopped.content.endswith("stopped")
    assert [slip.status for slip in slips] == ["failed", "failed"]
    assert "The user stopped Task 1" in model.last_said
    running = [event.content.count("running") for event in talk.seen(BackgroundTasks)]
    assert running == [1, 2, 1, 0]
    assert not working_in(root)
