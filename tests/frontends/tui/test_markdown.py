import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.frontends.tui.drawing import markdown
from stilts.frontends.tui.drawing.markdown import Stream, render

EVERYTHING = """# Title

Some *words*
on two lines, [a link](https://example.org) and ![a chart](c.png).

> Quoted.

1. one
2. two
   - inner

| a | b |
|---|---|
| 1 | 2 |

---

```python
def f():

    return 1
```
The end.
"""
PIECES = ["\n", "\n\n", "# ", "- ", "1. ", "> ", "```", "|", "---", "    ", "*", "[a](", ")", "!"]
PIECES += ["word ", "漢", "\t", "\x1b[2J", "&#27;", "&#x202e;", "&#13;", "<b>", "\r", "`", "\\"]


def lines(rows):
    return [row.text.rstrip() for row in rows]


def test_every_kind_of_block_is_drawn():
    shown = [line.strip() for line in lines(render(EVERYTHING, 70))]
    assert shown[:4] == [
        "Title",
        "",
        "Some words",
        "on two lines, a link (https://example.org) and [image: a chart].",
    ]
    assert {"▌ Quoted.", "2 two", "• inner", "1  2", "─" * 70, "return 1"} <= set(shown)


def test_code_is_coloured_and_starts_at_the_margin():
    first, second = render("```python\nif x:\n    y()\n```", 40)
    assert lines([first, second]) == ["if x:", "    y()"]
    assert next(iter(first)).style.color


@pytest.mark.parametrize("step", [1, 7])
def test_a_stream_ends_as_the_whole_text_would(step):
    stream = Stream(50)
    for end in range(0, len(EVERYTHING) + step, step):
        rows = stream.render(EVERYTHING[:end])
    assert lines(rows) == lines(render(EVERYTHING, 50))


def test_a_stream_reads_only_its_last_block_again(monkeypatch):
    stream, text, parsed = Stream(50), "A paragraph.\n\n" * 100, []
    stream.render(text)
    blocks = markdown._blocks
    monkeypatch.setattr(markdown, "_blocks", lambda text: parsed.append(text) or blocks(text))
    assert lines(stream.render(text + "More"))[-3:] == ["A paragraph.", "", "More"]
    assert parsed == ["A paragraph.\n\nMore"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(1, 40))
def test_any_text_gives_printable_rows(text, width):
    stream = Stream(width)
    rows = [*stream.render(text[: len(text) // 2]), *stream.render(text), *render(text, width)]
    assert all(row.text.isprintable() for row in rows)
