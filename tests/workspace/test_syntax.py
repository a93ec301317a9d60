import pytest

from stilts.workspace.syntax import MAX_CODE_CHARS, language_of, syntax_error
from stilts.workspace.toml import MAX_KEY_PARTS

SAMPLES = [
    ("a.py", "x = 1\ny = '\\d'\n", "x = 1\n  y = 2\n"),
    ("A.PY", "x = 1\n", "x = 1\nreturn x\n"),
    ("a.json", '{\n"a": 1}', '{\n"a": }'),
    ("a.toml", "a = 1\nb = 2\n", "a = 1\nb = \n"),
    ("a.yml", "a: !Ref b\n---\nc: 1\n", "a: 1\nb: c: d\n"),
    ("a.xml", '<?xml version="1.0" encoding="UTF-16"?>\n<a>é</a>', "<a>\n</b>"),
    ("a.js", "let a;\nlet b = <i/>;", "let a;\nlet b = (1;"),
    ("a.ts", "let a;\nlet b: number = <number>a;", "let a;\nlet b: = 1;"),
    ("a.tsx", "let a;\nlet b: Node = <i/>;", "let a;\nlet b = (1;"),
    ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f( {}\n"),
    ("a.rs", "fn f() {}\nfn g() {}", "fn f() {}\nfn g( {}"),
    ("a.c", "int a;\nint b = 1;", "int a;\nint b = ;"),
    ("A.java", "class A {\nint b; }", "class A {\nint b }"),
]


@pytest.mark.parametrize(("name", "good", "bad"), SAMPLES)
def test_an_error_is_found_with_its_line(name, good, bad):
    assert syntax_error(name, good) is None
    assert "line 2" in syntax_error(name, bad)


@pytest.mark.parametrize("name", ["a.py", "a.json", "a.toml"])
def test_deep_nesting_is_an_error_not_a_crash(name):
    assert syntax_error(name, "a = " * (name != "a.json") + "[" * 100_000)


def test_other_files_are_not_checked():
    assert language_of("notes.txt") is None
    assert syntax_error("notes.txt", "(((") is None


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[{}]]", "x = {{ y = 1, {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", '"a.b" ', "'a'"])
def test_a_toml_key_of_too_many_parts_is_not_parsed(form, part):
    def error(parts):
        return syntax_error("a.toml", form.format(".".join([part] * parts)))

    assert error(MAX_KEY_PARTS) is None
    assert "nested too deeply" in error(MAX_KEY_PARTS + 1)


def test_very_long_code_is_not_parsed():
    assert syntax_error("a.py", ")" + " " * MAX_CODE_CHARS) is None
    assert syntax_error("a.json", ")" + " " * MAX_CODE_CHARS)
