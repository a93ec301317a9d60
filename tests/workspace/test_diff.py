from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from stilts.workspace import diff

LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n"]), max_size=8)


@given(old=LINES, new=LINES)
def test_a_comparison_that_would_cost_too_much_gives_one_true_change(old, new):
    with patch.object(diff, "_MOST_WORK", 0):
        opcodes = diff.line_opcodes(old, new)
    assert sum(tag != "equal" for tag, *_ in opcodes) == (old != new)
    assert [line for _, a, b, _, _ in opcodes for line in old[a:b]] == old
    assert [line for _, _, _, c, d in opcodes for line in new[c:d]] == new
    assert all(old[a:b] == new[c:d] for tag, a, b, c, d in opcodes if tag == "equal")
