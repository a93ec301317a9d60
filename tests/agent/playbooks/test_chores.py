"""The small edits that go with a change: its test, its changelog entry and its requirements."""

from functools import partial

import pytest

from stilts.agent.playbooks.steps.source import Edit, Source
from stilts.agent.playbooks.steps.trees import flaw, with_imports

CART = {
    "cart.py": "def add_up(prices):\n    return sum(prices)\n\n\ndef halve(n):\n    return n / 2\n",
    "test_cart.py": (
        "import unittest\n\nfrom cart import halve\n\n\nclass Cart(unittest.TestCase):\n"
        "    def test_halve(self):\n        self.assertEqual(halve(2), 1)\n"
    ),
}
RIGHT, WRONG = (f"\n    self.assertEqual(add_up([1, 2]), {n})" for n in (3, 4))
LITTERING = f"\n    open('junk.txt', 'w').close(){RIGHT}"
NEEDS = {
    "pyproject.toml": '[project]\ndependencies = ["attrs>=21.1,<30", "cattrs>=21.1"]\n',
    "requirements.txt": "attrs[docs] == 21.1\n",
    "tox.ini": "[tox]\nminversion = 2.4\n",
}


@pytest.fixture
def edit(play):
    return partial(play, intent="edit")


@pytest.mark.parametrize("first", [WRONG, LITTERING, "\n    add_up([])"])
async def test_the_test_that_is_added_is_one_that_passes_cleanly(play, first):
    played = await play(CART, "Write a test for add_up", intent="search", test=[first, RIGHT])
    assert played.files.keys() == CART.keys()
    assert played.files["test_cart.py"] == CART["test_cart.py"] + (
        "\n    def test_add_up(self):\n        from cart import add_up\n"
        "        self.assertEqual(add_up([1, 2]), 3)\n"
    )


async def test_a_test_that_never_passes_is_not_kept(edit):
    played = await edit(CART, "Add a test for add_up", test=WRONG)
    assert (played.status, played.files) == ("failed", CART)
    assert "3 != 4" in played.error


async def test_a_follow_up_may_ask_for_a_test(play):
    requests = "Which file has add_up?", "now add a test for it"
    played = await play(CART, *requests, in_full="Which file has add_up?", test=RIGHT)
    assert "def test_add_up" in played.files["test_cart.py"]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("NEWS.md", "# News\n\n@## 1.0\n\n* Lids\n", "## Unreleased\n\n* Keep zeros\n\n"),
        ("CHANGES.rst", "@1.0\n---\n\n- Lids\n", "Unreleased\n----------\n\n- Keep zeros\n\n"),
        ("CHANGELOG.md", "## Unreleased\n\n- Lids\n@\n## 1.0\n\n- Pots\n", "- Keep zeros\n"),
        ("HISTORY.md", "## [Unreleased]\n@\n## 1.0\n\n- Pots\n", "\n- Keep zeros\n"),
    ],
)
async def test_a_changelog_entry_goes_among_the_unreleased(edit, name, before, after):
    files = {name: before.replace("@", ""), "README.md": "# Zeros\n\n- Keep a changelog\n"}
    request = "Note in the changelog that we keep zeros"
    played = await edit(files, request, kind="line", entry="Keep zeros")
    assert played.files == files | {name: before.replace("@", after)}


@pytest.mark.parametrize(
    "request_",
    ["Bump the minimum attrs to 23.10", "we need attrs>=23.10", "attrs from 21.1 to 23.10."],
)
async def test_a_requirement_is_raised_wherever_it_is_listed(edit, request_):
    assert (await edit(NEEDS, request_)).files == NEEDS | {
        "pyproject.toml": '[project]\ndependencies = ["attrs>=23.10,<30", "cattrs>=21.1"]\n',
        "requirements.txt": "attrs[docs] == 23.10\n",
    }


async def test_another_figure_is_not_a_version(edit):
    played = await edit(NEEDS, "Give attrs a timeout of 2.5", kind="line")
    assert played.files == NEEDS


async def test_private_means_an_underscore_and_history_stays(edit):
    files = {"a.py": "def add_up():\n    pass\n\n\nadd_up()\n", "NEWS.md": "- Add add_up\n"}
    played = await edit(files, "Make add_up private")
    assert played.files == files | {"a.py": files["a.py"].replace("add_up", "_add_up")}


async def test_a_name_that_is_called_a_method_is_added_as_one(edit):
    files = {"box.py": "class Box:\n    def __init__(self):\n        self._items = []\n"}
    code = [f"def is_empty(self):\n    return not self.{name}" for name in ("items", "_items")]
    kind = {"behavior": 0.6, "function": 0.4}
    played = await edit(files, "Add an is_empty method to Box", kind=kind, code=code)
    assert played.files["box.py"].endswith("is_empty(self):\n        return not self._items\n")


@pytest.mark.parametrize(
    ("opening", "is_flawed"),
    [("class A:", True), ("class A(dict):", False), ("class A:\n    size: int", False)],
)
def test_an_attribute_that_nothing_sets_is_a_flaw(opening, is_flawed):
    old, new = (f"{opening}\n    def f(self):\n        return {v}\n" for v in ("1", "self.size"))
    assert bool(flaw(Edit(Source("a.py", old), Source("a.py", new)))) == is_flawed


def test_a_well_known_name_is_imported():
    new = "def f(a: Union[str, Path]):\n    pass\n"
    edit = with_imports(Edit(Source("a.py", ""), Source("a.py", new)))
    assert edit.after.text == f"from pathlib import Path\nfrom typing import Union\n{new}"


async def test_a_module_docstring_is_not_the_place_for_a_change(edit):
    code = "def write_row(cell):\n    return cell or {}\n"
    files = {"wiki.py": '"""Wiki export.\n\nIt blanks a cell.\n"""\n\n\n' + code.format("' '")}
    request = "The wiki export blanks a cell. Print '-'."
    played = await edit(files, request, kind="behavior", code=code.format("'-'"))
    assert played.files["wiki.py"].endswith("cell or '-'\n")


async def test_wrapping_lines_anew_is_no_change(edit):
    files = {"a.py": "def add_up(prices):\n    return sum(\n        prices\n    )\n"}
    code = "def add_up(prices):\n    return sum(prices)"
    played = await edit(files, "add_up should skip refunds", kind="behavior", code=code)
    assert (played.status, played.files) == ("failed", files)


async def test_a_failure_is_reported_by_its_assertion_and_not_a_banner(edit):
    files = {"a.py": "MAX_SIZE = 1\n", "test_a.py": "def test_a():\n    assert 1 == 2\n"}
    played = await edit(files, "Set MAX_SIZE to 5", kind="value", value="5")
    assert played.text.endswith("assert 1 == 2")


async def test_a_follow_up_order_is_not_swapped_for_the_last_one(play):
    requests = "Which file has add_up?", "and mention it in the manual"
    played = await play(CART, *requests, in_full="Add a test for add_up.")
    assert played.asked["intent"][-1] == "About add_up: and mention it in the manual"


async def test_a_test_of_a_method_starts_from_an_object_and_must_call_it(edit):
    files = {
        "box.py": "class Box:\n    def is_empty(self):\n        return True\n",
        "test_box.py": "from box import Box\n\n\ndef test_new():\n    b = Box()\n    assert b\n",
    }
    tries = ["\n    assert b.is_empty", "\n    assert b.is_empty()"]
    played = await edit(files, "Add a test for is_empty", test=tries)
    assert played.files["test_box.py"].endswith("    b = Box()\n    assert b.is_empty()\n")


@pytest.mark.parametrize(("new", "status"), [("a and b", "failed"), ("a or b or 0", "done")])
async def test_an_edit_at_a_guessed_place_must_echo_the_request(edit, new, status):
    files = {f"m{n}.py": "def other(c):\n    return c\n" for n in range(11)}
    code = "def export_row(a, b):\n    return {}\n"
    files["_jira.py"] = code.format("a or b")
    request = "The Jira export should print 0."
    assert (await edit(files, request, kind="behavior", code=code.format(new))).status == status


@pytest.mark.parametrize("role", ["changelog", "release notes"])
async def test_a_follow_up_notes_the_last_change_in_the_changelog(edit, role):
    files = {"a.toml": "port = 80\n", "NEWS.md": "## 1.0\n\n- Lids\n"}
    requests = "Set the port to 90", f"and note that in the {role}"
    played = await edit(files, *requests, kind="value", value="90", entry="Set the port to 90")
    assert played.files["NEWS.md"].startswith("## Unreleased\n\n- Set the port to 90\n")
