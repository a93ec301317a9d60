import pytest

from stilts.app.evaluation.scoring import answer_fault, fault
from stilts.app.evaluation.stage import staged
from stilts.app.evaluation.tasks import Task
from stilts.safety.settings import CommandSettings

FILES = {"app.py": "LIMIT = 30\n", "tests/test_app.py": "import app\n"}
FACT = Task(id="fact-limit", prompt="What is it?", files=FILES, answer=[r"\b30\b", "limit"])
ABSENT = Task(id="absent-limit", prompt="What is it?")
FIX = Task(id="fix-limit", prompt="Mend it.", files=FILES, check="import app")


@pytest.mark.parametrize(
    ("task", "answer", "expected"),
    [
        (FACT, "LIMIT is 30 (app.py:1).", ""),
        (FACT, "It is 30.", "answer lacks limit"),
        (FACT, "The limit is 9:30 or 10:30.", ""),
        (FACT, "The limit is image:30.2.", ""),
        (FACT, "The limit is at app.py:7:30.", r"answer lacks \b30\b"),
        (FACT, "The limit is at app.py:30, lines 29-30, p. 30 [30].", r"answer lacks \b30\b"),
        (FACT, "Not found: a limit of 30.", "abstained"),
        (FACT, "The limit is 30. " * 100, "answer too long"),
        (ABSENT, "Not found: a limit.", ""),
        (ABSENT, "The file doesn't actually mention one.", ""),
        (ABSENT, "It is 30. There is no other.", "did not abstain"),
    ],
)
def test_answers(task, answer, expected):
    assert answer_fault(task, answer) == expected


async def test_a_question_may_add_a_file_but_not_alter_one():
    async with staged(FACT, CommandSettings()) as stage:
        (stage.root / "notes.txt").write_text("30")
        assert await fault(stage, "limit 30") == ""
        (stage.root / "app.py").unlink()
        assert await fault(stage, "limit 30") == "a question changed app.py"
        assert "--- a/app.py\n+++ /dev/null" in stage.diff()
    assert not stage.root.exists()


async def test_a_passing_check_does_not_excuse_a_changed_test():
    async with staged(FIX, CommandSettings()) as stage:
        assert await fault(stage, "") == ""
        (stage.root / "tests/test_app.py").write_text("")
        assert await fault(stage, "") == "changed the tests"
