import ast
import random
import re
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.agent.playbooks.edits.kinds import Kind
from stilts.agent.playbooks.edits.rename import _replaced
from stilts.agent.playbooks.faults import mutations
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.trees import identifiers
from stilts.agent.playbooks.steps.unit import Unit

PROSE = st.text(st.sampled_from("ab_Z09٣ .,:/-()`'\"“”\né"), max_size=40)
LINES = st.lists(st.sampled_from(["", "a", "aa", "  a", "é", "a\fb", "a\u2028b"]), max_size=8)
BODIES = st.lists(st.sampled_from(["a = 1", "b = a", "f(a)", "return b"]), min_size=1, max_size=6)
EXPRESSIONS = st.recursive(
    st.sampled_from(["size", "sizes", "é", "1", "'size é'", "[1, 2]"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["({} - {})", "({} < {})", "min({}, {})", "({} if é else {})", "{}[{}]"]),
        inner,
        inner,
    ),
    max_leaves=5,
)


def function(body, indent=""):
    return "".join(f"{indent}{line}\n" for line in ["def f(a):", *(f"    {s}" for s in body)])


@given(PROSE)
def test_literals_come_from_the_text(text):
    found = [*literals.code_names(text), *literals.quotations(text), *literals.path_like(text)]
    assert all(piece in text for piece in found)
    assert len(literals.without_quotations(text)) == len(text)
    assert all(literals.numbers(number) == [number] for number in literals.numbers(text))


@given(st.integers(0, 10**18))
def test_a_number_has_one_spelling(n):
    assert literals.numbers(f"{n}, {n:,} or {n:_} ({n}.0).") == [str(n)] * 4


@given(LINES, LINES, st.integers(0, 8), st.integers(0, 3), st.sampled_from(["", "\n"]))
def test_a_change_finds_one_place_and_gives_the_edited_text(lines, new, start, count, ending):
    source = Source("a.txt", "\n".join([*lines, "end"]) + ending)
    start = min(start, len(lines))
    edit = source.replacing(start + 1, min(start + count, len(lines)), new)
    change = edit.as_change()
    assert source.text.find(change["old"]) == source.text.rfind(change["old"]) >= 0
    assert source.text.replace(change["old"], change["new"]) == edit.after.text


@given(BODIES, BODIES, st.sampled_from([[], ['"""One."""'], ['"""One.', "", 'Two."""']]))
def test_a_rewrite_gives_the_new_code_and_keeps_the_docstring(old, new, docstring):
    def module(body):
        return f"class A:\n{function([*docstring, *body], '    ')}\nLAST = 1\n"

    unit = Unit(Source("a.py", module(old)), 2, 2 + len(docstring) + len(old))
    assert unit.hunks(function(old)) == []
    assert unit.edit(unit.hunks(function(new))).after.text == module(new)


def test_a_rewrite_keeps_the_comments():
    unit = Unit(Source("a.py", function(["b = 1", "# Why.", "return b"])), 1, 4)
    new = function(["c = 1", "# Why.", "return c"])
    assert unit.edit(unit.hunks(new)).after.text == new


@given(EXPRESSIONS)
def test_a_rename_changes_the_name_and_nothing_else(expression):
    text = f"total = {expression}  # size\n"
    wanted = f"total = {re.sub(r'size(?!s| é)', 'größe', expression)}  # size\n"
    source = Source("a.py", text)
    assert _replaced(source, identifiers(source, "size", 1, 1), "größe") == wanted


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize(
    "mutate",
    [mutations.slips, mutations.wrong_numbers, mutations.near_misses, mutations.other_names],
)
@given(EXPRESSIONS)
def test_mutants_are_distinct_lines_that_parse(mutate, expression):
    source = Source("a.py", function([f"return {expression}"]))
    mutants = mutate(source, 2)
    assert len({source.lines[1], *mutants}) == len(mutants) + 1
    for mutant in mutants:
        ast.parse(source.replacing(2, 2, [mutant]).after.text)


@pytest.mark.parametrize(
    ("name", "frame"),
    [("a.py", "x = {}"), ("a.js", "x = {};"), ("a.c", "int x = {};"), ("a.go", "var x = {}")],
)
@given(st.permutations(["<", "<=", ">", ">="]))
def test_a_mistaken_comparison_is_undone(name, frame, signs):
    wrong, right = (frame.format(f'f("é") {sign} b') for sign in signs[:2])
    assert right in mutations.slips(Source(name, f"{wrong}\n"), 1)


PIECES = [
    *(
        "''",
        '""',
        "``",
        "0",
        "-1",
        "3.7.0",
        "1,000",
        "'a b'",
        "None",
        "?",
        ".",
        "\n",
        "é",
        "(",
        "*",
    ),
    *("size.py", "NEWS.md", "a.toml", "gone.py", "grow", "grow(1)", "LIMIT", "new_name", "Box"),
    *("add a test for", "changelog", "private", "a docstring", "blank", "should be", "attrs"),
]
PROJECT = {
    "size.py": "LIMIT = 10\n\n\nclass Box:\n    pass\n\n\ndef grow(n, pad=''):\n    return n + 1\n",
    "a.toml": "blank = ''\nlimit = 3\n",
    "requirements.txt": "attrs>=21\n",
    "NEWS.md": "# News\n\n## 3.7.0\n\n- Grow\n",
}


@pytest.mark.parametrize("seed", range(30))
async def test_no_request_breaks_a_playbook(play, seed):
    chance = random.Random(seed)
    requests = [" ".join(["it", *chance.choices(PIECES, k=chance.randint(1, 6))]) for _ in range(4)]
    played = await play(
        PROJECT,
        *requests,
        settings={"agent__without": ["verify", "follow-ups"]},
        intent=chance.choice(["search", "explain", "summarize", "calculate", "edit", "edit"]),
        kind=chance.choice(get_args(Kind)),
        sought=chance.choice(["function", "number", "file", "text"]),
    )
    assert "Stilts itself failed" not in played.error
