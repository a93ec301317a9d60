"""Leaving the sandbox for one call."""

import socket

import pytest

from stilts.core.errors import ToolError
from stilts.core.events import ApprovalRequested
from stilts.safety import broker, environment, seatbelt
from stilts.safety.view import Access, Reach, View
from stilts.tools.commands import run_outside, run_shell
from tests.support.context import call, tool_context
from tests.support.model import ScriptedModel, calls, talking_to
from tests.support.sandbox import SECRET, confining, write


@confining
@pytest.mark.parametrize("path", ["~/data", "../data/a.csv", "../alias"])
async def test_a_path_is_readable_for_that_call_and_nothing_else_is(context, user_home, path):
    data = write(user_home / "data/a.csv", "1,2\n")
    (user_home / "alias").symlink_to(data.parent)
    named = path if path.endswith(".csv") else f"{path}/a.csv"
    command = f"cat {named} ../diary.txt ~/diary.txt; echo 3 > {data}"
    result = await call(run_outside, context, command=command, path=path)
    assert result.text.startswith("1,2")
    assert SECRET not in result.text
    assert data.read_text() == "1,2\n"
    assert "1,2" not in (await call(run_shell, context, command=command)).text


@confining
async def test_a_path_is_writable_only_if_that_was_asked(context, user_home):
    (user_home / "out").mkdir()
    command = "echo x > ~/out/a; echo x > ../beside"
    await call(run_outside, context, command=command, path="~/out", write=True)
    assert (user_home / "out/a").read_text() == "x\n"
    assert not (user_home / "beside").exists()


@pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)
async def test_a_refused_write_to_git_says_how_to_ask_for_it(context, root):
    head = write(root / ".git/HEAD", "old")
    command = "echo new > .git/HEAD"
    assert "run_outside" in (await call(run_shell, context, command=command)).text
    assert (await call(run_outside, context, command=command, path=".git", write=True)).ok
    assert head.read_text() == "new\n"


@confining
async def test_a_path_that_becomes_a_link_after_approval_opens_nothing(context, user_home):
    data = write(user_home / "data", "")
    action = await run_outside.prepare(context, {"command": f"cat {data}", "path": str(data)})
    data.unlink()
    data.symlink_to(user_home / "diary.txt")
    result = await action.run()
    assert not result.ok
    assert SECRET not in result.text


@confining
async def test_the_network_is_open_for_that_call_and_the_home_is_not(context):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        send = f"echo hello > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        result = await call(run_outside, context, command=f"{send}; cat ../*.txt", network=True)
        with listener.accept()[0] as connection:
            assert connection.recv(9) == b"hello\n"
        assert SECRET not in result.text
        assert not (await call(run_shell, context, command=send)).ok
        with pytest.raises(BlockingIOError):
            listener.accept()


@confining
async def test_it_finds_nothing_that_an_earlier_command_left_in_the_private_home(context):
    await call(run_shell, context, command="echo planted > ~/.curlrc")
    assert (await call(run_shell, context, command="cat ~/.curlrc")).ok
    assert not (await call(run_outside, context, command="cat ~/.curlrc", network=True)).ok


def test_a_proxy_is_passed_on_unless_it_holds_a_password(monkeypatch, nowhere):
    monkeypatch.setenv("HTTP_PROXY", nowhere)
    monkeypatch.setenv("HTTPS_PROXY", nowhere.replace("//", "//me:made-up@"))
    passed = environment.network_variables()
    assert passed["HTTP_PROXY"] == nowhere
    assert "HTTPS_PROXY" not in passed


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "one thing"),
        ({"network": True, "path": "~/diary.txt"}, "one thing"),
        ({"path": "~"}, "whole home"),
        ({"path": "/"}, "whole home"),
        ({"path": "/proc/self"}, "never opened"),
        ({"path": "."}, "Use run_shell"),
        ({"path": "~/new", "write": True}, "folder that is to hold it"),
        ({"path": "a\nIt is harmless."}, "control character"),
        ({"path": "~/" + "a" * 5_000}, "does not exist"),
    ],
)
async def test_a_bad_request_is_refused_before_anyone_is_asked(root, arguments, problem):
    with pytest.raises(ToolError, match=problem):
        await run_outside.prepare(tool_context(root), {"command": "true", **arguments})


def test_the_state_of_stilts_is_never_opened(root, user_home, monkeypatch):
    write(user_home / "apps/stilts/config.toml", "")
    monkeypatch.setenv("STILTS_HOME", str(user_home / "apps/stilts"))
    for path in ("~/apps", "~/apps/stilts/config.toml"):
        with pytest.raises(ToolError, match=r"never opened|of Stilts itself"):
            broker.request_path(tool_context(root).sandbox, path, write=False)


def test_the_approval_names_where_a_link_really_leads(root, user_home):
    (root / "notes").symlink_to(user_home / ".ssh")
    request = broker.request_path(tool_context(root).sandbox, "notes", write=False)
    assert str(user_home / ".ssh") in request.concern
    assert request.is_sensitive


@confining
@pytest.mark.parametrize("allow", [True, False])
async def test_each_call_is_approved_and_recorded(backend, root, user_home, allow):
    write(user_home / "data.csv", "1,2")
    ask = calls("run_outside", command="cat ~/data.csv", path="~/data.csv")
    model = ScriptedModel(ask, ask, otherwise="Read.")
    settings = {"commands__sandbox": backend, "permissions__review_model": "off"}
    async with talking_to(model, root, allow=allow, **settings) as talk:
        await talk.ask("Read my data.")
        record = talk.session.log.evidence
    asked = [(request.reason, tuple(request.scopes)) for request in talk.seen(ApprovalRequested)]
    assert asked == [(f"It can read {user_home}/data.csv, outside the project.", ("once",))] * 2
    assert [(each.call.arguments["path"], each.text == "1,2") for each in record] == [
        ("~/data.csv", allow)
    ] * 2


@pytest.mark.parametrize("network", [False, True])
def test_the_macos_profile_follows_the_view_and_holds_no_path(tmp_path, network):
    """Only its text is checked: no test has run sandbox-exec."""
    root = tmp_path / 'a") (allow default'
    rules = {tmp_path: Access.HIDDEN, root: Access.WRITE, root / ".git": Access.READ}
    with seatbelt.confine(["ls"], View(root, rules, {}, Reach(network=network))) as launch:
        _, _, profile, *rest = launch.argv
    assert rest[2:] == ["-D", f"PATH1={root}", "-D", f"PATH2={root}/.git", "--", "ls"]
    writes = [line.split()[0] for line in profile.splitlines() if "file-write*" in line]
    assert writes == ["(deny", "(allow", "(deny"]
    assert "allow default" not in profile
    assert ("network-outbound" in profile) is network
