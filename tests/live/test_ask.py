import asyncio

import pytest

from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.events import Progress
from tests.support.cli import events_in, session_of, stilts

pytestmark = pytest.mark.live


def test_ask_runs_end_to_end_and_a_follow_up_reuses_the_cache(
    live_home, live_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("STILTS_SAMPLING_MAX_TOKENS", "24")
    monkeypatch.setenv("STILTS_SAMPLING_TEMPERATURE", "0")
    talk = ("ask", "--guidance", "free", "--no-tools")
    first = stilts(*talk, "--model", live_model.name, "Name a colour.", cwd=tmp_path)
    assert (first.returncode, bool(first.stdout.strip())) == (0, True), first.stderr

    second = stilts(*talk, "--json", "--resume", "Name another.", cwd=tmp_path)
    opened, *_, finished = events_in(second.stdout)
    assert (opened["chatId"], len(opened["messages"])) == (session_of(first.stderr), 2)
    assert (finished["status"], finished["model"]) == ("done", live_model.name)
    assert 0 < finished["usage"]["cachedTokens"] < finished["usage"]["promptTokens"]

    # So small a model may fail the task, but the run must open the file and end in order.
    (tmp_path / "app.py").write_text("timeout = 5\n")
    monkeypatch.setenv("STILTS_AGENT_MAX_STEPS", "2")
    third = stilts("ask", "--guidance", "free", "--json", "What does app.py set?", cwd=tmp_path)
    events = events_in(third.stdout)
    assert next(e for e in events if e["type"] == "tool_finished")["content"] == "1: timeout = 5"
    [finished] = [event for event in events if event["type"] == "run_finished"]
    assert finished["usage"]["outputTokens"] > 0
    assert third.returncode == (finished["status"] != "done")


async def test_two_sessions_take_turns_at_a_slot(live_home, live_model, tmp_path):
    """The server would load the second's cached prompt over the first's, and hang."""
    settings = {"model": live_model.name, "sampling.max_tokens": 4}
    events = []

    async def ask(word):
        launch = Launch(tmp_path, no_tools=True)
        async with open_session(launch, events.append, **settings) as session:
            return (await session.run(Prompt(text=f"{word} " * 500))).status

    assert await asyncio.gather(ask("red"), ask("blue")) == ["done", "done"]
    assert any(isinstance(event, Progress) and "Waiting" in event.content for event in events)
