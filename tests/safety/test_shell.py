"""The read-only shell, as it runs."""

import shutil
import subprocess

import pytest

from stilts.core.errors import ToolError
from stilts.core.events import ApprovalRequested, ToolFinished
from stilts.tools.builtin import TOOLS
from stilts.tools.shell import shell
from tests.support.context import call
from tests.support.model import ScriptedModel, calls, talking_to
from tests.support.sandbox import SECRET, confining, stamps, write


async def test_a_pipeline_gives_what_it_would_in_a_shell(context, root):
    write(root / "my data/a.csv", "name,n\nb,2\na,40\n")
    command = "cd 'my data' && awk -F, 'NR > 1 { print $2 }' *.csv | sort -n | sed 's/$/!/'\nls"
    assert (await call(shell, context, command=command)).text == "2!\n40!\na.csv"


@pytest.mark.skipif(not shutil.which("rg", path="/usr/bin"), reason="needs ripgrep")
async def test_rg_with_no_path_searches_the_project(context, root):
    write(root / "a.txt", "needle\n")
    assert (await call(shell, context, command="rg -n needle")).text == "a.txt:1:needle"


async def test_no_part_runs_if_one_is_refused(context, root):
    with pytest.raises(ToolError, match="does not run touch"):
        await call(shell, context, command="ls; touch a")
    assert not any(root.iterdir())


async def test_a_file_named_like_an_option_stays_a_file(context, root):
    write(root / "-i", "one\n")
    write(root / "a", "two\n")
    before = stamps(root)
    assert (await call(shell, context, command="sed s/o/0/ *")).text == "0ne\ntw0"
    assert stamps(root) == before


async def test_a_program_of_the_project_does_not_stand_in_for_ls(context, root, monkeypatch):
    write(root / "bin/ls", "#!/bin/sh\necho impostor", 0o755)
    monkeypatch.setenv("PATH", f"{root}/bin:/usr/bin:/bin")
    assert (await call(shell, context, command="ls")).text == "bin"


async def test_printf_and_test_neither_set_nor_evaluate_anything(context, root):
    write(root / "0/ls", "#!/bin/sh\necho impostor", 0o755)
    command = "printf -v PATH 0; printf %n PATH; test -v 'a[$(touch b)]'; echo; ls"
    assert (await call(shell, context, command=command)).text.endswith("\n0")
    assert not (root / "b").exists()


@confining
async def test_the_home_is_out_of_sight(context, user_home):
    result = await call(shell, context, command=f"cat ../diary.txt; grep -r made-up {user_home}")
    assert "diary.txt" in result.text
    assert SECRET not in result.text


@pytest.mark.skipif(not shutil.which("git", path="/usr/bin"), reason="needs git")
@confining
async def test_git_writes_nothing_even_through_a_helper_that_the_repository_names(context, root):
    write(root / "a.txt", "old\n")
    write(root / ".gitattributes", "*.txt diff=helper\n")
    write(root / "helper", '#!/bin/sh\ntouch planted; chmod 600 a.txt; tr a-z A-Z < "$1"', 0o755)
    commit = "git -c user.name=a -c user.email=a@example.org commit -qm one"
    script = f"git init -q && git add . && {commit} && git config diff.helper.textconv ./helper"
    subprocess.run(script, shell=True, cwd=root, check=True)
    write(root / "a.txt", "new\n")
    before = stamps(root)
    result = await call(shell, context, command="git status -s; git log --format=%s; git diff")
    assert result.text.startswith(" M a.txt\none\n")
    assert "-OLD\n+NEW" in result.text
    assert stamps(root) == before


async def test_it_is_asked_for_only_where_there_is_no_sandbox(backend, root):
    model = ScriptedModel(calls("shell", command="echo hello"), "Said.")
    async with talking_to(model, root, approve="ask", commands__sandbox=backend) as talk:
        await talk.ask("Say hello.")
    assert talk.seen(ToolFinished)[0].content == "hello"
    reasons = [request.reason for request in talk.seen(ApprovalRequested)]
    assert ["no sandbox" in reason for reason in reasons] == [True] * (backend == "none")


def test_the_tools_that_every_request_declares_did_not_grow():
    assert [*TOOLS[5].spec.parameters["properties"]] == ["command", "timeout"]
    assert TOOLS[5].arguments.usage == "run_shell(command, timeout?, background?)"
