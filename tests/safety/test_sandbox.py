import asyncio
import os
import py_compile
import shutil
import socket
import subprocess
import sys
import tracemalloc
import venv

import pytest

from stilts.core.errors import ToolError
from stilts.safety import bubblewrap, landlock, seatbelt
from stilts.safety.bytecode import drop_stale_bytecode
from stilts.safety.process import SUPERVISOR
from stilts.safety.sandbox import Sandbox
from stilts.safety.settings import CommandSettings
from stilts.safety.view import Reach
from tests.support.sandbox import SECRET, confining, stamps, until, working_in, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell")


async def shell(sandbox, command, **options):
    return await sandbox.run(["sh", "-c", command], **options)


async def test_output_is_merged_in_order_with_the_exit_code(sandbox):
    done = await shell(sandbox, "echo one; echo two >&2; cat; exit 3", stdin="three")
    assert (done.output, done.exit_code, done.timed_out) == ("one\ntwo\nthree", 3, False)


async def test_input_is_closed_and_a_broken_pipe_is_quiet(sandbox):
    assert (await shell(sandbox, "cat; yes | head -1")).output == "y\n"


def test_the_supervisor_imports_nothing_once_it_is_confined():
    code = (
        f"__name__ = 'x'; exec(open({str(SUPERVISOR)!r}).read()); loaded = set(sys.modules)\n"
        "try: os.execvp('no-such-program', ['x'])\n"
        "except OSError: print(set(sys.modules) - loaded)"
    )
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code]) == b"set()\n"


async def test_a_missing_program_is_named(sandbox):
    done = await sandbox.run(["no-such-program"])
    assert done.exit_code == 127
    assert "no-such-program" in done.output


@pytest.mark.parametrize("word", ["a\0b", "x" * 3_000_000], ids=["nul", "huge"])
async def test_a_command_that_cannot_start_is_a_clear_error(root, word):
    with pytest.raises(ToolError, match="command"):
        await Sandbox(root, CommandSettings()).run(["echo", word])


async def test_a_flood_of_output_keeps_both_ends_in_bounded_memory(root):
    sandbox = Sandbox(root, CommandSettings())
    tracemalloc.start()
    done = await shell(sandbox, "echo first; yes | head -c 50000000; echo last", max_chars=500)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert done.output.startswith("first\n")
    assert done.output.endswith("last\n")
    assert "characters left out" in done.output
    assert len(done.output) <= 500
    assert peak < 10_000_000


async def test_only_listed_variables_are_inherited(sandbox, user_home, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", SECRET)
    output = (await sandbox.run(["env"])).output
    assert SECRET not in output
    assert f"HOME={user_home}\n" not in output
    assert "PYTHONDONTWRITEBYTECODE=1" in output


async def test_the_workspace_and_a_private_home_and_temp_are_writable(sandbox, root):
    done = await shell(sandbox, "mkdir d && echo x > f && mv f d && touch ~/a $TMPDIR/b")
    assert done.ok, done.output
    assert (root / "d/f").read_text() == "x\n"


async def test_a_timeout_keeps_the_output_and_kills_everything(sandbox, root):
    done = await shell(sandbox, "echo started; sleep 60 & sleep 60", timeout=1)
    assert (done.timed_out, done.ok, done.output) == (True, False, "started\n")
    assert not working_in(root)


@pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid")
async def test_a_daemon_that_holds_the_pipe_neither_hangs_nor_survives(sandbox, root):
    daemon = "setsid sh -c 'touch up; sleep 60' &"
    done = await shell(sandbox, f"{daemon} until test -e up; do sleep 0.01; done")
    assert done.ok
    assert not working_in(root)


async def test_cancelling_kills_everything(sandbox, root):
    task = asyncio.create_task(shell(sandbox, "sleep 60 & touch up; wait"))
    await until((root / "up").exists)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not working_in(root)


@pytest.mark.parametrize("pause", [0, 0.005, 0.02, 0.05])
async def test_cancelling_over_and_over_from_the_start_leaves_nothing(sandbox, root, pause):
    task = asyncio.create_task(shell(sandbox, "sleep 60 & sleep 60"))
    await asyncio.sleep(pause)
    while task.cancel():
        await asyncio.sleep(0)
    assert task.cancelled()
    assert not working_in(root)


async def test_a_command_dies_with_stilts(backend, root, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = f"""
import asyncio, pathlib
from stilts.safety.sandbox import CommandSettings, Sandbox
sandbox = Sandbox(pathlib.Path({str(root)!r}), CommandSettings(sandbox={backend!r}))
asyncio.run(sandbox.run(["sh", "-c", "sleep 60 & touch up; wait"]))
"""
    with subprocess.Popen([sys.executable, "-c", program]) as stilts:
        await until((root / "up").exists)
        assert working_in(root)
        stilts.kill()
    await until(lambda: not working_in(root))


@confining
async def test_the_home_and_stilts_state_are_out_of_reach(sandbox, root, user_home, home):
    write(home / "config.toml", SECRET)
    (root / "link").symlink_to(user_home / "diary.txt")
    done = await shell(sandbox, f"cat ../.ssh/key link {home}/config.toml; ls ..; touch ../new")
    assert SECRET not in done.output
    assert "diary" not in done.output
    assert not (user_home / "new").exists()
    assert sandbox.confined


@confining
async def test_the_variables_of_another_process_cannot_be_read(sandbox):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"TOKEN": SECRET}) as other:
        done = await shell(sandbox, f"echo ran; cat /proc/{other.pid}/environ")
    assert done.output.startswith("ran")
    assert SECRET not in done.output


@confining
@pytest.mark.parametrize("read_only", [False, True])
async def test_what_is_out_of_bounds_stays_as_it_was(sandbox, root, tmp_path, read_only):
    """Without the parser of the read-only shell, so that the sandbox alone is what holds."""
    folders = [tmp_path / "elsewhere", root.parent / "letters", *[root / "src"] * read_only]
    for folder in folders:
        write(folder / "a", "text")
    attempts = ["echo x > a", "echo x >> a", ": > b", "mkdir c", "ln -s a d", "ln a e", "mkfifo f"]
    attempts += ["truncate -s 0 a", "mv a g", "rm a"]
    if read_only or sandbox.name == "bubblewrap":
        attempts += ["chmod 777 a", "touch -d 2001-01-01 a", f"chown {os.getuid()} a"]
    before = [stamps(folder) for folder in folders]
    script = "; ".join(f"(cd {folder} && {each})" for folder in folders for each in attempts)
    done = await shell(sandbox, f"{script}; echo ran", reach=Reach(read_only=read_only))
    assert done.output.endswith("ran\n")
    assert [stamps(folder) for folder in folders] == before


@confining
async def test_a_read_only_command_has_a_temporary_folder_that_is_then_gone(sandbox):
    await shell(sandbox, "echo earlier > $TMPDIR/a")
    script = "echo $TMPDIR > $TMPDIR/b; cat $TMPDIR/*; touch ~/c 2> /dev/null"
    done = await shell(sandbox, script, reach=Reach(read_only=True))
    assert (done.output[0], done.ok) == ("/", False)
    assert "earlier" not in done.output
    assert not os.path.lexists(done.output.strip())


@confining
async def test_state_inside_the_workspace_stays_hidden_and_in_place(backend, root):
    write(root / "var/state/config.toml", SECRET)
    write(root / "a.txt", "visible")
    sandbox = Sandbox(root, CommandSettings(sandbox=backend), private=[root / "var/state"])
    done = await shell(sandbox, "cat a.txt var/state/config.toml; touch var/state/x; mv var moved")
    assert "visible" in done.output
    assert SECRET not in done.output
    assert [path.name for path in (root / "var/state").iterdir()] == ["config.toml"]


@confining
async def test_a_workspace_that_is_the_home_hides_dot_files_and_asks(backend, user_home):
    write(user_home / ".netrc", SECRET)
    write(user_home / ".local/share/state/log", SECRET)
    write(user_home / ".local/token", SECRET)
    write(user_home / "notes.txt", "visible")
    private = [user_home / ".local/share/state"]
    sandbox = Sandbox(user_home, CommandSettings(sandbox=backend), private)
    done = await shell(sandbox, "cat notes.txt .netrc .ssh/key .local/token .local/share/state/log")
    assert "visible" in done.output
    assert SECRET not in done.output
    assert not sandbox.confined


@confining
@pytest.mark.parametrize("link", [".venv", ".venv/bin", ".venv/lib", ".venv/bin/python", ".git"])
@pytest.mark.parametrize("target", [".", ".ssh", ".ssh/key"])
async def test_a_link_in_the_workspace_exposes_nothing(
    sandbox, root, user_home, monkeypatch, link, target
):
    (user_home / ".ssh/key").chmod(0o755)
    if link != ".venv":
        write(root / ".venv/pyvenv.cfg", f"home = {user_home / target}/bin\n")
    (root / link).parent.mkdir(exist_ok=True)
    (root / link).symlink_to(user_home / target)
    if link == ".venv/lib":
        write(root / ".venv/bin/python", "", 0o755)
    monkeypatch.setenv("PATH", f"{root}/.venv/bin:/usr/bin:/bin")
    done = await shell(sandbox, f"echo ran; cat ../.ssh/key ../diary.txt {link} {link}/key")
    assert done.output.startswith("ran")
    assert SECRET not in done.output


@confining
async def test_a_toolchain_in_the_home_runs_without_its_credentials(
    sandbox, user_home, monkeypatch
):
    monkeypatch.delenv("CARGO_HOME", raising=False)
    write(user_home / ".cargo/bin/build", "#!/bin/sh\ncat ~/.cargo/registry/crate", 0o755)
    crate = write(user_home / ".cargo/registry/crate", "a dependency")
    token = write(user_home / ".cargo/credentials.toml", SECRET)
    monkeypatch.setenv("PATH", f"{user_home}:{user_home}/.cargo/bin:/usr/bin:/bin")
    done = await shell(sandbox, f"build; cat {token} ../diary.txt; echo changed > {crate}")
    assert "a dependency" in done.output
    assert SECRET not in done.output
    assert crate.read_text() == "a dependency"


@confining
async def test_readable_paths_are_read_only(backend, root, user_home):
    data = write(user_home / "data/table.csv", "1,2")
    sandbox = Sandbox(root, CommandSettings(sandbox=backend, readable_paths=("~/data",)))
    done = await shell(sandbox, f"cat ~/data/table.csv; echo 3 > {data}")
    assert done.output.startswith("1,2")
    assert data.read_text() == "1,2"


@pytest.mark.parametrize("linked", [False, True])
async def test_the_projects_interpreter_and_packages_are_used(sandbox, root, user_home, linked):
    folder = user_home / "environments/one" if linked else root / ".venv"
    venv.create(folder, symlinks=True)
    write(next(folder.glob("lib/*/site-packages")) / "installed.py", "print('found')")
    if linked:
        (root / ".venv").symlink_to(folder)
    assert sandbox.python == str(root / ".venv/bin/python")
    assert (await shell(sandbox, "python -c 'import installed'")).output == "found\n"


async def test_stale_bytecode_does_not_mask_a_quick_edit(sandbox, root):
    source = write(root / "package/sums.py", "print(3 + 1)")
    py_compile.compile(source)
    written = source.stat()
    source.write_text("print(3 - 1)")
    os.utime(source, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert (await sandbox.run([sandbox.python, "-c", "import package.sums"])).output == "2\n"


def test_a_folder_is_listed_again_once_it_has_changed(root):
    source = write(root / "package/sums.py", "print(3 + 1)")
    for folder in (root, source.parent):
        os.utime(folder, (0, 0))
    drop_stale_bytecode(root)
    compiled = py_compile.compile(source)
    source.write_text("print(3 - 1)")
    drop_stale_bytecode(root)
    assert not os.path.lexists(compiled)


@pytest.mark.skipif(not shutil.which("git", path="/usr/bin"), reason="needs git")
@confining
async def test_git_diff_works_in_a_repository_and_in_its_worktree(backend, root, user_home):
    write(root / "a.txt", "old\n")
    commit = "git -c user.name=a -c user.email=a@example.org commit -qm one"
    script = f"git init -q && git add . && {commit} && git worktree add -q ../tree"
    subprocess.run(script, shell=True, cwd=root, check=True)
    for folder in (root, user_home / "tree"):
        write(folder / "a.txt", "new\n")
        done = await Sandbox(folder, CommandSettings(sandbox=backend)).run(["git", "diff"])
        assert "-old\n+new\n" in done.output


@pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)
async def test_bubblewrap_keeps_git_read_only(sandbox, root):
    config = write(root / ".git/config", "original")
    await shell(sandbox, "echo changed > .git/config; mv .git moved")
    assert config.read_text() == "original"


@confining
@pytest.mark.parametrize(
    ("family", "kind", "first_abi"),
    [("AF_INET", "SOCK_STREAM", 4), ("AF_INET", "SOCK_DGRAM", 4), ("AF_UNIX", "SOCK_STREAM", 9)],
)
async def test_a_listener_outside_is_not_reached(sandbox, home, family, kind, first_abi):
    if sandbox.name == "landlock" and pytest.importorskip("landlockpy").abi_version() < first_abi:
        pytest.skip("this kernel's Landlock cannot stop it")
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as listener:
        listener.bind(str(home / "s") if family == "AF_UNIX" else ("127.0.0.1", 0))
        listener.setblocking(False)
        if kind == "SOCK_STREAM":
            listener.listen()
        code = f"from socket import *; print('ran'); s = socket({family}, {kind});"
        code += f"s.connect({listener.getsockname()!r}); s.send(b'hello')"
        done = await sandbox.run([sandbox.python, "-c", code])
        assert done.output.startswith("ran")
        with pytest.raises(BlockingIOError):
            listener.accept() if kind == "SOCK_STREAM" else listener.recv(5)


@pytest.mark.parametrize("backend", ["landlock"], indirect=True)
async def test_under_landlock_only_local_sockets_can_be_made(sandbox):
    code = """
import socket
for family in ("AF_UNIX", "AF_NETLINK", "AF_INET", "AF_INET6"):
    try:
        socket.socket(getattr(socket, family), socket.SOCK_DGRAM)
        print(family)
    except PermissionError:
        pass
"""
    assert (await sandbox.run([sandbox.python, "-c", code])).output == "AF_UNIX\nAF_NETLINK\n"


async def test_without_a_backend_auto_is_unconfined_and_a_named_one_refuses(root, monkeypatch):
    for module in (bubblewrap, landlock, seatbelt):
        monkeypatch.setattr(module, "available", lambda: False)
    sandbox = Sandbox(root, CommandSettings())
    assert (sandbox.name, sandbox.confined) == ("none", False)
    with pytest.raises(ToolError, match="bubblewrap sandbox does not work"):
        await Sandbox(root, CommandSettings(sandbox="bubblewrap")).run(["true"])
