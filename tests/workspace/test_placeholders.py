import pytest

from stilts.workspace.placeholders import new_placeholder

PLACEHOLDERS = """\
# ... rest of the code
# rest of the code
# rest of the code unchanged
# Rest of the file remains the same.
// ... existing code ...
// ...existing imports
/* … remaining methods omitted for brevity */
{/* rest of the component stays the same */}
<!-- ... rest of the page ... -->
-- previous code here
pass  # rest of implementation
...  # existing code
... (unchanged)
...rest of the code...
[rest of the file]
rest of the code unchanged
# (other functions remain unchanged)
# everything else stays the same
# keep existing code"""

HONEST = """\
...
def area(self): ...
...rest,
{ ...unchanged }
const { a, ...rest } = props
# the rest of the line is a comment
# rest of the file.
rest of the file unchanged.
The rest of the code is described below.
For the rest of the day, nothing happened...
# Existing code may rely on this order
# other cases
# unchanged
assert "# ... rest of the code" in text
print("Loading...")
remaining = lines[1:]"""


@pytest.mark.parametrize("line", PLACEHOLDERS.split("\n"))
def test_a_new_placeholder_is_found(line):
    assert new_placeholder("a\n", f"a\n    {line}\n") == line


@pytest.mark.parametrize("line", HONEST.split("\n"))
def test_honest_text_passes(line):
    assert new_placeholder("a\nb\nc\n", f"    {line}\n") is None


def test_a_line_that_was_there_already_passes():
    assert new_placeholder("# ... rest of the code\n", "a\n# ... rest of the code\n") is None


def test_a_bare_comment_of_dots_counts_only_where_lines_vanish():
    assert new_placeholder("a\nb\nc\n", "a\n# ...\n") == "# ..."
    assert new_placeholder("a\n", "a\n# ...\n") is None
