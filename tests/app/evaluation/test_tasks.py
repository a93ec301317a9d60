from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.app.evaluation.tasks import Task, load_tasks
from stilts.core.errors import UsageError

HEAD = '[[task]]\nid = "fact-a"\n'
GOOD = HEAD + 'prompt = "Où?"\nanswer = ["x"]\nfiles."a.py" = """\none\ntwo\n"""\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tasks.toml"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(path, encoding):
    path.write_text(GOOD, encoding=encoding, newline="\r\n")
    [task] = load_tasks(path)
    assert (task.kind, task.prompts, task.files) == ("fact", ["Où?"], {"a.py": "one\ntwo\n"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no tasks"),
        ("[task]\nid = 'a'", "has no tasks"),
        ("[[tasks]]\nid = 'a'", "tasks is outside any"),
        ("[[task]", "not valid TOML"),
        (GOOD + "files_of = 'fact-b'", "files_of: no task before it has the id fact-b"),
        (GOOD + GOOD, "2 tasks have the id fact-a"),
        (GOOD + "[[task]]\nprompt = 'a'", "task 2: id: Field required"),
        (HEAD + "promt = 'a'", "task fact-a: promt: unknown key"),
        (HEAD + "prompt = ' '", "task fact-a: prompt: it is empty"),
        (HEAD + "answer = ['a']", "task fact-a: give either prompt or turns"),
        (GOOD + "turns = ['a']", "task fact-a: give either prompt or turns"),
        (HEAD + "prompt = 'a'", "task fact-a: give one of check, answer"),
        (HEAD + "answer = 'a'", "task fact-a: answer: Input should be a valid list"),
        (HEAD + "answer = ['(']", "task fact-a: answer: '(' is not a regular expression"),
        (GOOD + "files.b.py = ''", "task fact-a: files: put each path in quotes"),
        (GOOD + "files.'../b' = ''", "task fact-a: files: '../b' is not a path inside"),
        (GOOD + "files.'C:/b' = ''", "task fact-a: files: 'C:/b' is not a path inside"),
        (GOOD + "bug = [['/b', '', '']]", "task fact-a: bug: '/b' is not a path inside"),
        (GOOD + "bug = ['a.py', 'one', '1']", "task fact-a: bug: write replacements as"),
        (GOOD + "solution = [['a.py', 'one', '1']]", "task fact-a: solution is a list"),
        (GOOD + "package = '--upgrade'", "task fact-a: package: '--upgrade' is not a pinned"),
        (GOOD + "documents.'a.odt' = 'a==1'", "task fact-a: documents: a document's name ends"),
    ],
)
def test_a_mistake_is_named(path, text, message):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(UsageError) as raised:
        load_tasks(path)
    assert message in str(raised.value)


@pytest.mark.parametrize(("only", "message"), [("^edit", "No task id"), ("(", "--only")])
def test_a_filter_must_choose_something(path, only, message):
    path.write_text(GOOD, encoding="utf-8")
    with pytest.raises(UsageError, match=message):
        load_tasks(path, only)


@given(st.lists(st.sampled_from(["a", ".", "..", "/", "\\", "C:"])).map("".join))
def test_an_accepted_path_stays_in_the_workspace(name):
    try:
        Task(id="absent-a", prompt="a", files={name: ""})
    except ValueError:
        return
    root = Path("/nowhere/workspace").resolve()
    assert root in (root / name).resolve().parents


def test_a_task_builds_on_the_files_of_one_that_is_not_chosen(path):
    second = "[[task]]\nid = 'absent-b'\nprompt = 'b'\nfiles_of = 'fact-a'\nfiles.'b.py' = 'b'\n"
    path.write_text(GOOD + second, encoding="utf-8")
    [task] = load_tasks(path, "absent")
    assert task.files == {"a.py": "one\ntwo\n", "b.py": "b"}
