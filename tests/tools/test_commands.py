import socket
import sys
import venv

import pytest

from stilts.agent.executor import Executor, Toolbox
from stilts.agent.gate import Gate
from stilts.agent.inbox import Inbox
from stilts.core.commands import Approval
from stilts.core.errors import ToolError
from stilts.core.events import ApprovalRequested
from stilts.core.messages import ToolCall
from stilts.safety.approvals import Approvals, Questions
from stilts.safety.permissions import Permissions, PermissionSettings
from stilts.safety.process import Completed
from stilts.safety.sandbox import Sandbox
from stilts.safety.settings import CommandSettings
from stilts.tools.catalog import Catalog
from stilts.tools.commands import run_python, run_shell, verify
from stilts.workspace.undo import History
from tests.support.context import call, tool_context
from tests.support.files import contents, lay_out

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell")

COMMANDS = CommandSettings(verify_prefixes=("python job.py",))
JOBS = {
    verify: {"command": "python job.py"},
    run_shell: {"command": "python job.py"},
    run_python: {"code": "import job"},
}
each_tool = pytest.mark.parametrize("tool", JOBS, ids=lambda tool: tool.name)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A project with its own interpreter, in a made-up home."""
    venv.create(tmp_path / "project/.venv", symlinks=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / "project"


@pytest.fixture
def context(root):
    return tool_context(root, commands=COMMANDS, max_chars=600)


@pytest.fixture
def confined(context):
    if not context.sandbox.confined:
        pytest.skip("neither bubblewrap nor Landlock works here")
    return context


@pytest.fixture
def started(monkeypatch):
    """The commands that would have run, each with its time limit."""
    commands = []

    async def run(self, argv, *, timeout, **options):
        commands.append((argv, timeout))
        return Completed(exit_code=0, output="")

    monkeypatch.setattr(Sandbox, "run", run)
    return commands


async def run_job(tool, context, code, **arguments):
    lay_out(context.workspace.root, {"job.py": code})
    return await call(tool, context, **JOBS[tool], **arguments)


def executor(context, home, answer):
    """An executor in the default mode, whose every question is answered with `answer`."""

    def emit(event):
        if isinstance(event, ApprovalRequested):
            approvals.answer(Approval(approval_id=event.approval_id, allow=answer))

    approvals = Approvals(emit)
    history = History(context.workspace, home / "snapshots")
    gate = Gate("auto", Permissions(PermissionSettings(), home / "consents"), approvals, home)
    toolbox = Toolbox(Catalog(list(JOBS)), context, history, gate, Questions(emit), Inbox())
    return Executor(toolbox, "test", lambda _: None)


@each_tool
async def test_the_projects_own_packages_are_found(tool, context, root):
    lay_out(next(root.glob(".venv/lib/*/site-packages")), {"installed.py": "print('found')"})
    result = await run_job(tool, context, "import installed")
    assert (result.text, result.ok) == ("found", True)


@each_tool
async def test_a_failure_gives_its_exit_code(tool, context):
    result = await run_job(tool, context, "raise SystemExit(3)")
    assert (result.text, result.ok) == ("(no output)\n[exit code 3]", False)


@each_tool
async def test_long_output_keeps_both_ends(tool, context):
    result = await run_job(tool, context, "print('first', 'x' * 100_000, 'last'); exit(1)")
    assert result.text.startswith("first")
    assert result.text.endswith("last\n[exit code 1]")
    assert "characters left out" in result.text
    assert len(result.text) <= context.max_chars


@each_tool
async def test_a_command_is_stopped_at_its_time_limit(tool, context):
    result = await run_job(tool, context, "import time; time.sleep(60)", timeout=0.2)
    assert "[timed out after 0.2 s and was stopped]" in result.text
    assert ("background: true" in result.text) is (tool is run_shell)
    assert not result.ok


@each_tool
async def test_the_limit_is_60_seconds_unless_given_and_300_at_most(tool, context, started):
    await run_job(tool, context, "")
    result = await run_job(tool, context, "", timeout=9_999)
    assert [seconds for _, seconds in started] == [60, 300]
    assert "lowered to the maximum, 300 s" in result.text


@each_tool
async def test_the_home_is_out_of_sight(tool, confined, tmp_path):
    lay_out(tmp_path, {"diary.txt": "a made-up secret"})
    result = await run_job(tool, confined, "print(open('../diary.txt').read())")
    assert "FileNotFoundError" in result.text or "PermissionError" in result.text


@each_tool
async def test_there_is_no_network(tool, confined):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()})"
        result = await run_job(tool, confined, code)
    assert "ConnectionRefusedError" in result.text or "PermissionError" in result.text


@each_tool
@pytest.mark.parametrize(("answer", "status"), [(True, "done"), (False, "denied")])
async def test_with_no_sandbox_the_user_is_asked_first(tool, root, home, answer, status):
    lay_out(root, {"job.py": "open('ran', 'w')"})
    context = tool_context(root, commands=COMMANDS.model_copy(update={"sandbox": "none"}))
    job = ToolCall(name=tool.name, arguments=JOBS[tool])
    assert (await executor(context, home, answer).call(job)).status == status
    assert (root / "ran").exists() is answer


async def test_a_sandboxed_command_runs_unasked_and_can_be_undone(confined, root, home):
    lay_out(root, {"a.txt": "one", "b.txt": "two"})
    before = contents(root)
    turn = executor(confined, home, answer=False)
    command = "rm a.txt; echo three > b.txt; mkdir new; touch new/c.txt"
    assert (await turn.call(ToolCall(name="bash", arguments={"command": command}))).ok
    assert turn.turn.changed == ["a.txt", "b.txt", "new/c.txt"]
    turn.toolbox.history.undo()
    assert contents(root) == before


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (" pytest -q 2>&1\n", ["pytest", "-q"]),
        ("pytest -k 'a or (b; c)'", ["pytest", "-k", "a or (b; c)"]),
        ('npm  run test -- "$(id)"', ["npm", "run", "test", "--", "$(id)"]),
    ],
)
async def test_verify_passes_words_without_a_shell(tmp_path, started, command, words):
    await call(verify, tool_context(tmp_path), command=command)
    assert started == [(words, 60)]


@pytest.mark.parametrize(
    "command",
    [
        *("", "ls", "pytest-other", "python -c 1", "npm run deploy", "X=1 pytest"),
        *("pytest; ls", "pytest && ls", "pytest | head", "pytest > a", "pytest\nls", "pytest `ls`"),
    ],
)
async def test_verify_refuses_anything_else(tmp_path, started, command):
    with pytest.raises(ToolError, match="Use run_shell"):
        await call(verify, tool_context(tmp_path), command=command)
    assert not started


@pytest.mark.parametrize(
    ("tool", "arguments", "problem"),
    [
        (verify, {"command": "pytest 'a"}, "quotes"),
        (run_shell, {"command": " "}, "empty"),
        (run_python, {"code": "\n"}, "empty"),
        (run_shell, {"command": "ls", "timeout": 0}, "above 0"),
        (run_shell, {"command": "ls", "timeout": -1}, "above 0"),
    ],
)
async def test_a_bad_call_says_why(tmp_path, tool, arguments, problem):
    with pytest.raises(ToolError, match=problem):
        await call(tool, tool_context(tmp_path), **arguments)
