from functools import partial

import pytest

from tests.support.narrow import PLAIN_SERVER

TEST = """\
import unittest
from calc import area


class Area(unittest.TestCase):
    def test_area(self):
        self.assertEqual(area(30, 40), 1200)
"""
MODEL_ALONE = {"agent__without": ("mutations",)}


def project(body):
    return {"calc.py": f"def area(w, h):\n    {body}\n", "test_calc.py": TEST}


@pytest.fixture
def fix(play):
    return partial(play, intent="fix")


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        ("return w / h", {}),
        ("return w / h", {"server": PLAIN_SERVER}),
        ("return w * hh", {}),
        ("return w", {"line": "return w * h", "settings": MODEL_ALONE}),
        (
            "return w",
            {"code": project("return w * h")["calc.py"], "settings": MODEL_ALONE},
        ),
    ],
)
async def test_a_fault_is_mended_and_the_check_run_again(fix, body, rules):
    played = await fix(project(body), "The tests fail. Fix them.", **rules)
    assert (played.status, played.files) == ("done", project("return w * h"))
    assert "passes now" in played.text


async def test_a_call_and_its_result_serve_as_the_check(fix):
    files = {"calc.py": "def gap(a, b):\r\n    return a + b\r\n"}
    played = await fix(files, "gap(7, 3) gives 10 but should give 4")
    assert played.files == {"calc.py": "def gap(a, b):\r\n    return a - b\r\n"}


@pytest.mark.parametrize(
    "proposal",
    [
        "return h",
        "return 1200",
        "return 1200 if w == 30 else w",
        "return {30: 1200}.get(w, w)",
    ],
)
async def test_with_no_honest_mend_it_restores_and_reports(fix, proposal):
    rules = {"line": proposal, "code": project(proposal)["calc.py"], "settings": MODEL_ALONE}
    played = await fix(project("return w"), "The tests fail. Fix them.", **rules)
    assert (played.status, played.files) == ("failed", project("return w"))
    assert "30 != 1200" in played.text and "area (calc.py:1)" in played.text


@pytest.mark.parametrize(
    "name",
    [
        "test_calc.py",
        "check.py",
    ],
)
async def test_the_check_is_never_weakened(fix, name):
    check = "from calc import name\n\n\ndef main():\n    assert name() == 'b'\n\n\nmain()\n"
    files = {"calc.py": "def name():\n    return 'a'\n", name: check}
    played = await fix(files, f"`python {name}` fails. Fix it.")
    assert (played.status, played.files) == ("failed", files)


async def test_passing_tests_leave_nothing_to_mend(fix):
    played = await fix(project("return w * h"), "Fix the failing tests.")
    assert (played.status, played.files) == ("failed", project("return w * h"))
    assert "passes" in played.error


async def test_a_denied_check_ends_the_repair(fix):
    settings = {"approve": "ask", "allow": False}
    played = await fix(project("return w / h"), "Fix the failing tests.", settings=settings)
    assert (played.status, played.files) == ("denied", project("return w / h"))


async def test_mending_a_script_does_not_do_its_work(fix):
    script = "import os\nos.remove('draft.txt')\nMESSAGE = 'Dnoe'\n"
    files = {"tidy.py": script, "draft.txt": "mine\n"}
    request = "Fix the message in tidy.py, it should be 'Done'"
    assert "draft.txt" in (await fix(files, request, kind="value", value="'Done'")).files


async def test_a_name_in_an_error_message_is_not_the_wanted_result(fix):
    files = {"calc.py": "def twice(n):\n    return 2 * nn\n"}
    played = await fix(files, "twice(4) gives NameError: name 'nn' is not defined")
    assert played.files == {"calc.py": "def twice(n):\n    return 2 * n\n"}


@pytest.mark.parametrize(
    ("wrong", "right", "claim"),
    [
        ("return copy_it(x)", "return copyit(x)", "f([1]) == [1]"),
        ("return 1 + x", "return 1 + int(x)", "f('2') == 3"),
        ("return x.strip('-')", "return x.strip('=')", "f('a=') == 'a', repr((f('a='), 'a'))"),
        ("return sorted(x)", "return sorted(x, reverse=True)", "f([1, 2]) == [2, 1]"),
        ("x.count(1)", "return x.count(1)", "f([1]) == 1"),
    ],
)
async def test_a_common_trap_is_mended_by_code(fix, wrong, right, claim):
    code = "from copy import copy as copyit\n\n\ndef f(x):\n    {}\n"
    files = {"m.py": code.format(wrong), "test_m.py": f"from m import f\nassert {claim}\n"}
    assert (await fix(files, "The tests fail.")).files["m.py"] == code.format(right)


async def test_leaving_out_the_call_that_crashes_is_no_mend(fix):
    files = {"job.py": "def work():\n    return open('gone')\n\n\nprint(work())\n"}
    rules = {"line": "total = 0", "code": "", "settings": MODEL_ALONE}
    assert "work())" in (await fix(files, "python job.py crashes", **rules)).files["job.py"]


async def test_a_path_in_a_traceback_is_not_the_wanted_result(fix):
    files = {"m.py": "def twice(n):\n    return nn * 2\n"}
    request = 'twice(2) dies:\n  File "m.py", line 2, in twice\n    return nn * 2\nNameError: nn'
    assert (await fix(files, request, line="return n * 2")).status == "done"


async def test_a_call_may_go_through_a_name_that_the_package_exports(play):
    files = {
        "spans/__init__.py": "from .core import count_days as days\n",
        "spans/core.py": "def count_days(weeks):\n    return weeks / 7\n",
    }
    played = await play(files, "spans.days(7) gives 1.0, expected 49", intent="fix")
    assert "weeks * 7" in played.files["spans/core.py"]


@pytest.mark.parametrize(
    ("body", "right"),
    [
        ("return text[1:]", "return text[:1]"),
        ("key, value = text.split('=')\n    return key", "text.split('=', 1)"),
    ],
)
async def test_a_slice_or_a_split_is_mended_by_code(play, body, right):
    files = {"pairs.py": f"def key_of(text):\n    {body}\n"}
    played = await play(files, "key_of('a=b=c') should be 'a'", intent="fix")
    assert right in played.files["pairs.py"]


async def test_a_wrong_truth_value_of_an_attribute_is_the_check(play):
    code = "class Box:\n    def __init__(self, n):\n        self.fits = n {} 3\n"
    request = "box.Box(3).fits is False. It is meant to fit."
    played = await play({"box.py": code.format("<")}, request, intent="fix")
    assert "`box.Box(3).fits == True` failed before, and passes now" in played.text
