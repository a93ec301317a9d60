import difflib
import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.workspace.diff import unified_diff
from stilts.workspace.draft import Draft
from stilts.workspace.patch import apply_patch
from stilts.workspace.paths import Workspace
from tests.support.files import contents, lay_out

HEADER = "--- a/f\n+++ b/f\n"
BODY = " one\n \n-two\n+2\n three\n"


def patched(root, files, patch, allow_delete=False):
    lay_out(root, files)
    draft = Draft(Workspace(root))
    apply_patch(draft, patch, allow_delete=allow_delete)
    draft.finish().apply()
    return {name: data.decode() for name, data in contents(root).items() if data is not None}


@pytest.mark.parametrize(
    "patch",
    [
        f"{HEADER}@@ -1,4 +1,4 @@\n{BODY}",
        f"{HEADER}@@ -70,1 +90,22 @@ def heading():\n{BODY}",
        f"{HEADER}@@\n{BODY}",
        f"{HEADER}@@ ... @@\n{BODY}\n\n",
        f"{HEADER}{BODY}",
        f"--- f\t2024-01-01 10:00:00\n+++ f\t2024-01-02 10:00:00\n@@\n{BODY}",
        f"--- f.orig\n+++ f\n@@\n{BODY}",
        f"--- a/f\n+++ a/f\n@@\n{BODY}",
        f"{HEADER}@@\none\n\n-two\n+2\nthree",
        f"{HEADER}@@\n{BODY}".replace("\n", "\r\n"),
        f"Here it is:\n```diff\n{HEADER}@@\n{BODY}```\n- It uses a digit.\n",
        f"diff --git a/f b/f\nindex 1234567..89abcde 100644\n{HEADER}@@\n{BODY}",
        f"{HEADER}@@\n one  \n \n-two\t\n+2\n three\n",
    ],
)
def test_patches_apply_as_models_write_them(tmp_path, patch):
    assert patched(tmp_path, {"f": "one\n\ntwo\nthree\n"}, patch) == {"f": "one\n\n2\nthree\n"}


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        ("x\ny\nx\n", "@@ -3 +3 @@\n-x\n+z\n", "x\ny\nz\n"),
        ("a\nb\n", "@@ -1,0 +2 @@\n+new\n", "a\nnew\nb\n"),
        ("a\nb\nc\n", "@@\n b\n-c\n+C\n@@\n-a\n+A\n b\n", "A\nb\nC\n"),
        ("a\r\nb\r\n", "@@\n a\n+new\n b\n", "a\r\nnew\r\nb\r\n"),
        ("a\nb", "@@\n-b\n+c\n", "a\nc"),
        ("a", "@@\n-a\n\\ No newline at end of file\n+a\n", "a\n"),
        ("a\n", "@@\n-a\n+a\n\\ No newline at end of file\n", "a"),
        ("x\n-- old\ny\n", "@@\n x\n--- old\n+++ new\n y\n", "x\n++ new\ny\n"),
        ("x\n```\ny\n", "@@\n-x\n+X\n```\n-y\n+Y\n", "X\n```\nY\n"),
        ("{\n\ta\n}\n", "@@\n {\n     a\n+    b\n }\n", "{\n\ta\n\tb\n}\n"),
    ],
)
def test_hunks_land_in_the_right_place(tmp_path, before, hunks, after):
    assert patched(tmp_path, {"f": before}, HEADER + hunks) == {"f": after}


@pytest.mark.parametrize(
    ("patch", "problem"),
    [
        (f"{HEADER}@@ -2 +2 @@\n-x\n+z\n", "ambiguous.*lines 1, 3"),
        (f"{HEADER}@@\n-y\n+z\n@@\n-absent\n+z\n", "not in f"),
        (f"{HEADER}@@\n-y\n+1\n@@\n-y\n+2\n", "Two hunks"),
        (f"{HEADER}@@ -2,3 +2,4 @@\n+z\n", "no context"),
        (f"{HEADER}@@\n y\n", "Nothing changed"),
        (HEADER, "no changed lines"),
        ("@@\n-y\n+z\n", "not a unified diff"),
        ("", "not a unified diff"),
        ("--- /dev/null\n+++ b/f\n@@\n+z\n", "already exists"),
        ("--- /dev/null\n+++ b/g\n@@\n+z\nunmarked\n", "must start with"),
        ("--- /dev/null\n+++ b/../g\n@@\n+z\n", "outside the workspace"),
        ("--- a/f\n+++ /dev/null\n", "allow_delete"),
        ("diff --git a/f b/f\nGIT binary patch\n", "only text"),
    ],
)
def test_a_bad_patch_changes_nothing(tmp_path, patch, problem):
    with pytest.raises(ToolError, match=problem):
        patched(tmp_path, {"f": "x\ny\nx\n"}, patch)
    assert contents(tmp_path) == {"f": b"x\ny\nx\n"}


def test_files_are_created_renamed_and_deleted(tmp_path):
    patch = (
        "diff --git a/same b/lib/same\nsimilarity index 100%\n"
        "rename from same\nrename to lib/same\n"
        "diff --git a/old b/new\nrename from old\nrename to new\n--- a/old\n+++ b/new\n@@\n-o\n+n\n"
        "diff --git a/empty b/empty\nnew file mode 100644\n"
        '--- /dev/null\n+++ "b/caf\\303\\251"\n@@ -0,0 +1,9 @@\n+a\n\n+b\n'
        "--- a/fresh\n+++ b/fresh\n@@ -0,0 +1 @@\n+f\n"
        "--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-g\n"
    )
    files = patched(tmp_path, {"same": "s\n", "old": "o\n", "gone": "g\n"}, patch, True)
    assert files == {
        "lib/same": "s\n",
        "new": "n\n",
        "empty": "",
        "café": "a\n\nb\n",
        "fresh": "f\n",
    }


def test_a_deletion_must_account_for_the_whole_file(tmp_path):
    with pytest.raises(ToolError, match="holds more"):
        patched(tmp_path, {"f": "a\nb\n"}, "--- a/f\n+++ /dev/null\n@@\n-a\n", allow_delete=True)


def test_a_real_diff_always_applies(tmp_path):
    texts = st.text("ab -+@\\\n\n\n\f", max_size=60)

    @given(texts, texts)
    def applies(old, new):
        assume(old != new)
        assert patched(tmp_path, {"f": old}, unified_diff("f", "f", old, new)) == {"f": new}

    applies()


def test_line_numbers_do_not_matter_where_lines_are_distinct(tmp_path):
    old = [f"line {number}\n" for number in range(30)]

    @given(st.dictionaries(st.integers(0, 29), st.sampled_from(["", "x\n", "y\nz\n"]), min_size=1))
    def applies(edits):
        new = "".join(edits.get(number, line) for number, line in enumerate(old))
        patch = "".join(difflib.unified_diff(old, new.splitlines(True), "f", "f"))
        wrong = re.sub(r"@@ .* @@", "@@ -7,1 +99,2 @@", patch)
        assert patched(tmp_path, {"f": "".join(old)}, wrong) == {"f": new}

    applies()
