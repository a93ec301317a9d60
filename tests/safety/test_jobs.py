"""Commands in the background, and polls."""

import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest

from stilts.core.errors import ToolError
from stilts.safety import jobs as registry
from stilts.safety.process import Output
from stilts.tools import jobs
from stilts.tools.commands import run_shell
from stilts.tools.jobs import poll, stop_task, task_output
from tests.support.context import call
from tests.support.sandbox import confining, until, working_in, write

DAEMON = "setsid sleep 60 & touch up; sleep 60"
one_backend = pytest.mark.parametrize("backend", ["none"], indirect=True)


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(jobs, "_START_SECONDS", 0)
    monkeypatch.setattr(jobs, "_SHORTEST_PAUSE", 0.01)


@pytest.fixture
def told():
    return []


@pytest.fixture
async def context(context, told):
    yield replace(context, interrupt=told.append)
    await context.sandbox.aclose()


async def start(context, command, **arguments):
    return await call(run_shell, context, command=command, background=True, **arguments)


async def test_output_is_read_as_it_comes_and_the_end_is_told(context, root, told):
    started = await start(context, "echo one; until test -e go; do sleep 0.01; done; echo two")
    assert "task_output(task=1)" in started.text
    assert started.details is None  # So it does not count as a check that passed.
    await until(context.sandbox.jobs.find(1).output.text)
    assert (await call(task_output, context, task=1)).text.startswith("one\n[Task 1: running for")
    (root / "go").touch()
    ended = await call(task_output, context, task=1, wait=30)
    assert ended.text == "two\n[Task 1: ended with exit code 0.]"
    assert [text.partition(") ")[2] for text in told] == [
        "ended with exit code 0. It printed:\none\ntwo"
    ]


@one_backend
async def test_one_that_ends_at_once_gives_its_result(context, told, monkeypatch):
    monkeypatch.setattr(jobs, "_START_SECONDS", 30)
    result = await start(context, "echo no; exit 3")
    assert (result.text, result.ok, told) == ("no\n[exit code 3]", False, [])
    with pytest.raises(ToolError, match="NUL"):
        await start(context, "a\0b")


@one_backend
async def test_it_has_a_time_limit_if_one_is_given(context):
    await start(context, "sleep 60", timeout=0.1)
    assert "timed out" in (await call(task_output, context, task=1, wait=30)).text


@pytest.mark.parametrize("end", ["stop", "close"])
async def test_no_process_is_left(context, root, told, end):
    await start(context, DAEMON)
    await until((root / "up").exists)
    await (call(stop_task, context, task=1) if end == "stop" else context.sandbox.aclose())
    assert not working_in(root)
    assert (await call(task_output, context)).text == f"Task 1 ({DAEMON}): stopped"
    assert not told


async def test_cancelling_the_call_that_starts_it_stops_it(context, root, monkeypatch):
    monkeypatch.setattr(jobs, "_START_SECONDS", 30)
    starting = asyncio.create_task(start(context, DAEMON))
    await until((root / "up").exists)
    starting.cancel()
    await asyncio.wait([starting])
    assert not working_in(root)


async def test_it_dies_with_a_killed_stilts(backend, root, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("STILTS_COMMANDS_SANDBOX", backend)
    program = f"""
import asyncio, pathlib
from stilts.app.wiring import Launch, open_session
async def main():
    async with open_session(Launch(pathlib.Path({str(root)!r})), lambda event: None) as session:
        await session.command('/tool run_shell {{"command": "{DAEMON}", "background": true}}')
        (pathlib.Path({str(root)!r}) / "returned").touch()
        await asyncio.sleep(60)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program]) as stilts:
        try:
            await until(lambda: (root / "up").exists() and (root / "returned").exists())
            assert working_in(root)
        finally:
            stilts.kill()
    await until(lambda: not working_in(root))


@one_backend
async def test_only_so_many_run_at_once(context, monkeypatch):
    monkeypatch.setattr(registry, "MAX_RUNNING", 1)
    await start(context, "sleep 60")
    with pytest.raises(ToolError, match="stop_task"):
        await start(context, "sleep 60")
    await call(stop_task, context, task=1)
    assert "Task 2" in (await start(context, "sleep 60")).text


async def test_a_reader_that_falls_behind_is_told_how_much_it_missed():
    output = Output(100)
    output.add("a")
    assert [output.take(), output.take()] == ["a", ""]
    output.add("b" * 30 + "c" * 100)
    assert output.take() == "\n[... 30 characters left out ...]\n" + "c" * 100
    output.add("d")
    assert output.take() == "d"


async def test_a_poll_interrupts_only_when_the_output_has_changed(context, root, told, monkeypatch):
    runs, run = [], context.sandbox.run

    async def counted(*arguments, **options):
        runs.append(await run(*arguments, **options))
        return runs[-1]

    monkeypatch.setattr(context.sandbox, "run", counted)
    write(root / "state", "building")
    assert (await call(poll, context, command="cat state", interval=0.01)).text[:8] == "building"
    await until(lambda: len(runs) >= 3)
    assert not told
    write(root / "next", "ready").replace(root / "state")
    await until(lambda: [done.output for done in runs].count("ready") >= 3)
    assert told == ["Task 1 (cat state) now prints:\nready"]


@one_backend
async def test_a_poll_of_what_always_changes_ends(context, told, monkeypatch):
    monkeypatch.setattr(jobs, "_MOST_CHANGES", 2)
    await call(poll, context, command="echo $$", interval=0.01)
    assert "ended after 2 changes" in (await call(task_output, context, task=1, wait=30)).text
    assert len(told) == 3


@confining
async def test_a_poll_cannot_write(context, root):
    assert "exit code 1" in (await call(poll, context, command="touch a")).text
    assert not any(root.iterdir())


@one_backend
@pytest.mark.parametrize(
    ("tool", "arguments", "problem"),
    [
        (poll, {"command": "ls", "interval": 0}, "at least"),
        (poll, {"command": " "}, "empty"),
        (run_shell, {"command": "ls", "background": True, "timeout": 0}, "above 0"),
        (task_output, {"task": 7}, "There is no task 7"),
    ],
)
async def test_a_bad_call_says_why(context, tool, arguments, problem):
    with pytest.raises(ToolError, match=problem):
        await call(tool, context, **arguments)
