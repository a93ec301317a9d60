import pytest

from stilts.frontends.tui.drawing import markdown as terminal
from stilts.frontends.web import markdown as web
from stilts.knowledge.memory.notes import read_notes


@pytest.mark.parametrize("quotes", [0, 1, 20])
@pytest.mark.parametrize("depth", [9, 10, 25])
def test_no_reader_loses_text_that_lies_deep(tmp_path, depth, quotes):
    words = [f"step{n}x" for n in range(depth)]
    items = "".join(f"{'> ' * quotes}{'  ' * n}- {word}\n" for n, word in enumerate(words))
    (path := tmp_path / "notes.md").write_text(text := f"{items}\nLast")
    notes = read_notes(path, "")
    for shown in (
        web.render(text),
        " ".join(row.text for row in terminal.render(text, 2_000)),
        " ".join(memory.content for memory in notes.memories),
    ):
        assert all(word in shown for word in (*words, "Last"))
