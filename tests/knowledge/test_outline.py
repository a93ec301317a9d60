import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.knowledge.outline import outline, outlines, split_lines
from stilts.knowledge.outline.symbols import MAX_DEPTH
from stilts.knowledge.passages import MAX_LINES, cut

SOURCES = {
    "a.py": (
        'LIMIT = 3\n\n@cached\nclass Shop:\n    """Sells things. Often."""\n    tax: int = 2\n\n'
        "    async def total(self):\n        local = 1\n        return add(local)\n",
        [
            "constant LIMIT 1-1",
            "class Shop 3-10",
            "constant Shop.tax 6-6",
            "method Shop.total 8-10",
        ],
    ),
    "a.js": (
        "const fs = require('fs');\nconst twice = (x) => {\n  const local = 2;\n};\n"
        "module.exports = class Shop {\n  total() { return add(1); }\n};\n"
        "Cart.prototype.empty = function () {};\n",
        ["function twice 2-4", "class Shop 5-7", "method Shop.total 6-6", "method Cart.empty 8-8"],
    ),
    "a.ts": (
        "export interface Item {\n  price: number;\n}\ntype Id = string;\n"
        "export function total<T>(items: T[]): number {\n  return add(items);\n}\n",
        ["class Item 1-3", "constant Item.price 2-2", "type Id 4-4", "function total 5-7"],
    ),
    "a.go": (
        "package shop\nconst Limit = 3\ntype Shop struct{}\n"
        "func (s *Shop) Total() int {\n\tvar local = 1\n\treturn add(local)\n}\n",
        ["constant Limit 2-2", "class Shop 3-3", "method Shop.Total 4-7"],
    ),
    "a.rs": (
        "const LIMIT: u8 = 3;\n#[derive(Debug)]\nstruct Shop;\n"
        "impl<T> Sum for Shop<T> {\n    fn total(&self) -> u8 {\n        add(1)\n    }\n}\n",
        ["constant LIMIT 1-1", "class Shop 2-3", "method Shop.total 5-7"],
    ),
    "a.c": (
        "#define LIMIT 3\ntypedef struct shop { int n; } shop;\n"
        "static char *total(void)\n{\n    int local = 1;\n    return add(local);\n}\n",
        ["constant LIMIT 1-1", "class shop 2-2", "function total 3-7"],
    ),
    "A.java": (
        "class Shop {\n  static final int LIMIT = 3;\n  @Override\n"
        "  int total() {\n    return add(1);\n  }\n}\n",
        ["class Shop 1-7", "constant Shop.LIMIT 2-2", "method Shop.total 3-6"],
    ),
    "a.toml": (
        "# top\n[server]\nport = 80\n\n[[users]]\nname = 'a'\n",
        ["section server 2-3", "key server.port 3-3", "section users 5-6", "key users.name 6-6"],
    ),
    "a.yaml": (
        "server:\n  port: 80\n  note: |\n    not: a key\ndebug: true\n",
        ["section server 1-4", "key server.port 2-2", "key server.note 3-4", "key debug 5-5"],
    ),
    "a.json": (
        '{\n  "scripts": {\n    "test": "x"\n  }\n}\n',
        ["section scripts 2-4", "key scripts.test 3-3"],
    ),
    ".env": ("export PORT=80\n", ["key PORT 1-1"]),
    "a.md": (
        "# Shop\n\n## Use\n```sh\n# no heading\n```\n\nLimits\n------\nfew\n",
        ["section Shop 1-10", "section Use 3-6", "section Limits 8-10"],
    ),
}
CODE = ["a.py", "a.js", "a.ts", "a.go", "a.rs", "a.c", "A.java"]
RUBY = "class Shop\n  # Adds it up.\n  def total\n    add(1)\n  end\nend\n"


def described(name, text):
    return [f"{s.kind} {s.qualified} {s.start}-{s.end}" for s in outline(name, text)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SOURCES)
def test_definitions_have_their_kinds_names_and_lines(name, newline):
    text, expected = SOURCES[name]
    assert described(name, text.replace("\n", newline)) == expected


@pytest.mark.parametrize("name", CODE)
def test_calls_are_found(name):
    text = SOURCES[name][0]
    (line,) = outlines({name: text})[name].calls["add"]
    assert "add(" in split_lines(text)[line - 1]


@pytest.mark.parametrize(
    ("name", "text", "summary"),
    [
        ("a.py", 'def f():\n    """\\\n    Adds up. Twice."""\n', "Adds up."),
        ("a.py", "# Adds up.\nN = 1\n", "Adds up."),
        ("a.js", "/**\n * Adds up\n * @param a\n */\nfunction f(a) {}\n", "Adds up"),
        ("a.js", "/** @param a */\nfunction f(a) {}\n", ""),
        ("a.rs", "/// Adds up.\nfn f() {}\n", "Adds up."),
    ],
)
def test_the_summary_is_the_first_sentence_of_the_documentation(name, text, summary):
    assert outline(name, text)[0].summary == summary


def test_a_syntax_error_spares_the_other_definitions():
    assert "function good 1-2" in described("a.py", "def good():\n    pass\n\ndef bad(:\n")


def test_other_languages_are_read_by_patterns_without_ctags(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert described("a.rb", RUBY) == ["class Shop 1-6", "method Shop.total 3-5"]
    assert described("a.sh", "greet() {\n  echo hi\n}\n") == ["function greet 1-3"]


@pytest.mark.skipif(not shutil.which("ctags"), reason="needs Universal Ctags")
def test_ctags_finds_what_patterns_cannot():
    assert described("a.rb", RUBY) == ["class Shop 1-6", "method Shop.total 3-5"]
    assert described("a.r", "total <- function(x) {\n  x\n}\n") == ["function total 1-3"]


@given(
    st.sampled_from([*SOURCES, "a.lua"]),
    st.lists(st.sampled_from([n for text, _ in SOURCES.values() for n in text.split("\n")])),
)
def test_passages_hold_every_word_of_any_text(name, lines):
    text = "\n".join([*lines, "end"])
    lines = split_lines(text)
    chunks = list(cut(name, lines, outlines({name: text})[name]))
    for chunk in chunks:
        assert chunk.text == "\n".join(lines[chunk.start - 1 : chunk.end])
        assert chunk.end - chunk.start < MAX_LINES
    covered = {n for chunk in chunks for n in range(chunk.start, chunk.end + 1)}
    assert covered >= {n for n, line in enumerate(lines, 1) if any(map(str.isalnum, line))}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.js", "function f() {\n" * 2_000 + "}\n" * 2_000),
        ("a.java", "class A {\n" * 2_000 + "}\n" * 2_000),
        ("a.yaml", "".join(f"{' ' * depth}key:\n" for depth in range(600))),
        ("a.rb", "".join(f"{' ' * depth}class Box\n" for depth in range(600))),
    ],
    ids=lambda value: value[:6],
)
def test_deep_nesting_is_outlined_down_to_a_limit(name, text):
    symbols = outline(name, text)
    assert MAX_DEPTH <= len(symbols) <= 2 * MAX_DEPTH
    assert max(len(symbol.qualified) for symbol in symbols) < 250


def test_a_name_is_found_inside_any_number_of_brackets():
    assert [s.name for s in outline("a.c", f"int {'(' * 2_000}a{')' * 2_000} = 1;")] == ["a"]


def test_code_that_is_mostly_loose_brackets_has_no_outline():
    assert outline("a.py", "A = 1\nb " + "[" * 50)
    assert not outline("a.py", "A = 1\nb " + "[" * 5_000)


def test_thousands_of_comment_lines_change_no_line_number_or_summary():
    text = '"""A\n# doc"""\n' + "# old = 1\n" * 3_000 + "\n# The tax.\nRATE = 2\n"
    assert [(s.name, s.start, s.summary) for s in outline("a.py", text)] == [
        ("RATE", 3_005, "The tax.")
    ]
