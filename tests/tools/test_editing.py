import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.tools.editing import (
    apply_unified_patch,
    batch_edit,
    delete_file,
    edit_file,
    move_file,
    write_file,
)
from stilts.workspace.draft import Draft
from stilts.workspace.matching import replace_once
from stilts.workspace.paths import Workspace
from tests.support.context import call, tool_context
from tests.support.files import contents, lay_out

CODE = "def f():\n    x = 1\n    return x\n\n\ndef g():\n    x = 1\n    return -x\n"
APPEND = {"action": "append", "path": "a.py"}
HUNK = "--- a.py\n+++ a.py\n@@\n"


@pytest.fixture
def context(tmp_path):
    return tool_context(tmp_path)


async def test_an_edit_returns_the_real_diff(tmp_path, context):
    lay_out(tmp_path, {"a.txt": "one\ntwo\n"})
    result = await call(edit_file, context, path="a.txt", old="tw", new="zer")
    assert result.text == "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+zero\n"
    assert result.details.paths == ("a.txt",)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("", "utf_8"), ("", "cp1252"), *(("\ufeff", e) for e in ("utf_8", "utf_16_le", "utf_16_be"))],
)
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        (edit_file, {"old": "café\nb", "new": "café\nü\nb"}),
        (write_file, {"content": "café\r\nü\r\nb\r\n"}),
        (apply_unified_patch, {"patch": "--- f\n+++ f\n@@\n café\n+ü\n"}),
    ],
)
async def test_a_file_keeps_its_form(tmp_path, context, tool, arguments, bom, encoding, ending):
    def saved(text):
        return (bom + text.replace("\n", ending)).encode(encoding)

    lay_out(tmp_path, {"f": saved("café\nb\n")})
    (tmp_path / "f").chmod(0o750)
    mode = (tmp_path / "f").stat().st_mode
    await call(tool, context, path="f", **arguments)
    assert contents(tmp_path) == {"f": saved("café\nü\nb\n")}
    assert (tmp_path / "f").stat().st_mode == mode


def test_untouched_lines_keep_their_own_endings(tmp_path):
    @given(st.lists(st.sampled_from(["\n", "\r\n"]), min_size=1, max_size=9), st.data())
    def keeps(endings, data):
        lines = [f"line {number}{ending}".encode() for number, ending in enumerate(endings)]
        target = data.draw(st.integers(0, len(lines) - 1))
        lay_out(tmp_path, {"f": b"".join(lines)})
        draft = Draft(Workspace(tmp_path))
        draft.replace("f", f"line {target}", "new")
        draft.finish().apply()
        after = (tmp_path / "f").read_bytes().splitlines(keepends=True)
        assert after.pop(target).rstrip() == b"new"
        assert after == lines[:target] + lines[target + 1 :]

    keeps()


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a  \nb\t\nc\n", "a\nb\n", "a\nB\n", "a  \nB\nc\n"),
        ("\tif a:\n\t\tb\n", "    if a:\n        b", "    if a:\n        c", "\tif a:\n\t\tc\n"),
        (
            "\tif a:\n\t\tb\n",
            "if a:\n  b",
            "if a:\n  if b:\n    c",
            "\tif a:\n\t\tif b:\n\t\t\tc\n",
        ),
        ("\ta\n", "  a", "  if b:\n    a", "\tif b:\n\t\ta\n"),
        ("    a\n    b\n", "a\nb", "a\n\nif c:\n    b", "    a\n\n    if c:\n        b\n"),
        ("if a:\n  b\n", "if a:\n\tb", "if a:\n\tb\n\tc", "if a:\n  b\n  c\n"),
        ("a\nb \nc\n", "\n\nb\n\n", "", "a\nc\n"),
        ("a\nb\n", "b\n", "c", "a\nc\n"),
        ("a\nb", "b", "c", "a\nc"),
        ("a\fb\u2028c \nd\n", "a\fb\u2028c\nd", "e", "e\n"),
        ("", "", "a\n", "a\n"),
    ],
)
async def test_white_space_does_not_defeat_a_match(tmp_path, context, before, old, new, after):
    lay_out(tmp_path, {"f": before})
    await call(edit_file, context, path="f", old=old, new=new)
    assert contents(tmp_path) == {"f": after.encode()}


@pytest.mark.parametrize(
    ("tool", "arguments", "problem"),
    [
        (edit_file, {"old": "x = 1", "new": "x = 2"}, r"2 places in a.py \(lines 2, 7\)"),
        (edit_file, {"old": "\tx = 1 ", "new": "x = 2"}, "ambiguous"),
        (
            edit_file,
            {"old": "def g():\n    x = 3", "new": ""},
            r"line 6, is:\ndef g\(\):\n    x = 1",
        ),
        (edit_file, {"old": "def g():\nx = 1", "new": "pass"}, "not in a.py"),
        (edit_file, {"old": "def f", "new": "def f"}, "Nothing changed"),
        (edit_file, {"new": "x"}, "`old` is empty"),
        (edit_file, {"old": "return -x", "new": "return (x"}, r"break the syntax.*line 8"),
        (edit_file, {"old": "return -x", "new": "# ... rest of the code"}, "placeholder"),
        (edit_file, {"create": True, "new": "x"}, "already exists"),
        (edit_file, {"path": "A.py", "old": "a", "new": "b"}, "Did you mean a.py"),
        (edit_file, {"path": "old.txt", "old": "é", "new": "→"}, "cp1252, which cannot hold '→'"),
        (write_file, {"content": CODE}, "Nothing changed"),
        (write_file, {"content": "def f(:\n"}, "break the syntax"),
        (write_file, {"path": "b.js", "content": "// ... existing code ...\n"}, "placeholder"),
        (write_file, {"path": "b", "content": "\0"}, "NUL"),
        (write_file, {"path": "b", "content": "\ud800"}, "cannot hold|Bad arguments"),
        (write_file, {"path": "报告 1.md", "content": "x"}, "Did you mean 报告1.md"),
        (write_file, {"path": "data/logo", "content": "x"}, "binary"),
        (write_file, {"path": "data", "content": "x"}, "is a folder"),
        (write_file, {"path": "new/", "content": "x"}, "names a folder"),
        (write_file, {"path": "a.py/b", "content": "x"}, "Cannot change"),
        (write_file, {"path": "../b", "content": "x"}, "outside"),
        (write_file, {"path": ".git/hooks/pre-commit", "content": "x"}, r"\.git"),
        (move_file, {"to": "old.txt"}, "already exists"),
        (move_file, {"to": "../a.py"}, "outside"),
        (move_file, {"to": "."}, "Nothing changed"),
        (delete_file, {"path": "data"}, "is a folder"),
        (delete_file, {"path": "absent"}, "does not exist"),
        (batch_edit, {"changes": []}, "empty"),
        (batch_edit, {"changes": [APPEND | {"new": "# ... rest of the code"}]}, "placeholder"),
        (batch_edit, {"changes": [APPEND | {"new": "f("}]}, "break the syntax"),
        (
            apply_unified_patch,
            {"patch": f"{HUNK}-    return -x\n+    # ...existing code\n"},
            "placeholder",
        ),
        (
            apply_unified_patch,
            {"patch": f"{HUNK}-    return -x\n+    return (x\n"},
            "break the syntax",
        ),
        (apply_unified_patch, {"patch": f"{HUNK}-    x = 1\n+    x = 2\n"}, "2 places|ambiguous"),
    ],
)
async def test_a_refusal_says_why_and_changes_nothing(tmp_path, context, tool, arguments, problem):
    lay_out(tmp_path, {"a.py": CODE, "old.txt": b"caf\xe9", "data/logo": b"\0", "报告1.md": ""})
    before = contents(tmp_path)
    with pytest.raises(ToolError, match=problem):
        await call(tool, context, **{"path": "a.py", **arguments})
    assert contents(tmp_path) == before


async def test_a_broken_file_may_be_mended_in_steps(tmp_path, context):
    lay_out(tmp_path, {"a.py": "f(\ng(\n"})
    await call(edit_file, context, path="a.py", old="f(", new="f()")
    assert (tmp_path / "a.py").read_text() == "f()\ng(\n"


async def test_a_batch_applies_in_order_and_only_its_end_is_checked(tmp_path, context):
    lay_out(tmp_path, {"a.py": "x = 1"})
    changes = [
        {"action": "replace", "path": "a.py", "old": "1", "new": "[1,"},
        {"action": "append", "path": "./a.py", "new": "2]\n"},
        {"action": "prepend", "path": "a.py", "new": "import b"},
        {"action": "create", "path": "lib/b.py", "new": "y = 1\n"},
        {"action": "replace", "path": "lib/b.py", "old": "1", "new": "2"},
    ]
    await call(batch_edit, context, changes=changes)
    expected = {"a.py": b"import b\nx = [1,\n2]\n", "lib": None, "lib/b.py": b"y = 2\n"}
    assert contents(tmp_path) == expected


async def test_one_bad_change_stops_the_batch(tmp_path, context):
    changes = [
        {"action": "create", "path": "lib/a", "new": "x"},
        {"action": "append", "path": "absent", "new": "x"},
    ]
    with pytest.raises(ToolError, match="Change 2 failed"):
        await call(batch_edit, context, changes=changes)
    assert contents(tmp_path) == {}


async def test_an_empty_file_can_be_created(tmp_path, context):
    await call(edit_file, context, path="__init__.py", create=True, new="")
    assert contents(tmp_path) == {"__init__.py": b""}


async def test_any_file_can_be_moved_and_deleted(tmp_path, context):
    lay_out(tmp_path, {"logo": b"\0\1", "note": "bye\n"})
    moved = await call(move_file, context, path="logo", to="art/logo.png")
    deleted = await call(delete_file, context, path="note")
    assert "rename from logo\nrename to art/logo.png\n" in moved.text
    assert deleted.text == "--- a/note\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n"
    assert contents(tmp_path) == {"art": None, "art/logo.png": b"\0\1"}


async def test_an_edit_goes_through_a_symlink_but_deleting_removes_the_link(tmp_path, context):
    lay_out(tmp_path, {"real": "a\n"})
    (tmp_path / "link").symlink_to("real")
    await call(write_file, context, path="link", content="b\n")
    assert (tmp_path / "link").is_symlink()
    await call(delete_file, context, path="link")
    assert contents(tmp_path) == {"real": b"b\n"}


async def test_a_read_only_file_is_refused(tmp_path, context, monkeypatch):
    lay_out(tmp_path, {"f": "a"})
    monkeypatch.setattr(os, "access", lambda _path, _mode: False)  # Root may write anything.
    with pytest.raises(ToolError, match="read-only"):
        await call(write_file, context, path="f", content="b")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("# A b  \n \nc d  \n", "b\n\nc", "b\n\nx", "# A b  \n \nx d  \n"),
        ("f(a, \t\n  b) + 1\n", "a,\n  b", "b,\n  a", "f(b,\n  a) + 1\n"),
        ("a b \nc\n", "b\n", "x\n", "a x\nc\n"),
        ("It\xa0is 5\xa0kg.\n", "5 kg", "6 kg", "It\xa0is 6 kg.\n"),
        ("a\r\nb\nc\r\n", "b", "x", "a\r\nx\nc\r\n"),
        ("a\nb\r\nc\n", "b", "x", "a\nx\r\nc\n"),
    ],
)
async def test_part_of_a_line_is_edited_despite_what_cannot_be_seen(
    tmp_path, context, before, old, new, after
):
    lay_out(tmp_path, {"f": before})
    await call(edit_file, context, path="f", old=old, new=new)
    assert contents(tmp_path) == {"f": after.encode()}


@pytest.mark.parametrize(
    ("before", "problem"), [("xa \nb\nya  \nb\n", "lines 1, 3"), ("", "f is empty")]
)
async def test_a_loose_part_of_a_line_must_be_there_once(tmp_path, context, before, problem):
    lay_out(tmp_path, {"f": before})
    with pytest.raises(ToolError, match=problem):
        await call(edit_file, context, path="f", old="a\nb", new="c")


@given(st.lists(st.sampled_from(["", " ", "\t "]), min_size=3, max_size=3), st.data())
def test_trailing_space_never_moves_an_edit(pads, data):
    clean = "abc\ndef\nghi\n"
    start = data.draw(st.integers(0, len(clean) - 2))
    old = clean[start : data.draw(st.integers(start + 2, len(clean)))]
    new = old.upper()
    padded = "".join(f"{line}{pad}\n" for line, pad in zip(clean.split(), pads, strict=True))
    edited = replace_once("f", padded, old, new)
    assert [line.rstrip() for line in edited.split("\n")] == clean.replace(old, new).split("\n")
