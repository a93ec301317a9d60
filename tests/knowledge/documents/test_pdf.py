import pytest
from reportlab.pdfgen.canvas import Canvas

from stilts.core.errors import ToolError
from stilts.knowledge.documents import ocr
from stilts.knowledge.documents.reading import read_document


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.PDF"


def write(path, pages, **options):
    """A page is lines of (points below the line before, size, text). One with none is a picture."""
    canvas = Canvas(str(path), **options)
    for lines in pages:
        y = 800
        canvas.rect(10, 10, 50, 50, fill=True)
        for drop, size, text in lines:
            canvas.setFontSize(size)
            canvas.drawString(72, y := y - drop, text)
        canvas.showPage()
    canvas.save()


def numbered(count):
    return [[(0, 11, f"Text {n}.")] for n in range(1, count + 1)]


def test_paragraphs_and_headings_come_from_the_layout(path):
    first = [
        (0, 20, "Terms"),
        (30, 11, "Pay the café"),
        (13, 11, "in 30 days."),
        (26, 11, "Or not."),
    ]
    write(path, [first, [(0, 11, "It goes on.")]])
    assert [(b.place, b.heading, b.text) for b in read_document(path, "f").blocks] == [
        ("page 1", "Terms", "Terms\n\nPay the café\nin 30 days.\n\nOr not."),
        ("page 2", "Terms", "It goes on."),
    ]


@pytest.mark.parametrize(
    ("pages", "numbers", "note"),
    [
        ("2", [2], "Read only page 2 of 5."),
        ("5, 1-2", [1, 2, 5], "Read only pages 1-2, 5 of 5."),
        ("4-", [4, 5], "Read only pages 4-5 of 5."),
        ("4-99", [4, 5], "Read only pages 4-5 of 5."),
    ],
)
def test_pages_can_be_chosen(path, pages, numbers, note):
    write(path, numbered(5))
    document = read_document(path, "f", pages)
    assert [(b.place, b.text) for b in document.blocks] == [
        (f"page {n}", f"Text {n}.") for n in numbers
    ]
    assert document.notes == (note,)


@pytest.mark.parametrize(
    ("pages", "message"), [("9", "has pages 1-3"), ("two", "like 1-3,7"), ("", "Choose up to 2")]
)
def test_a_bad_choice_of_pages_is_explained(path, monkeypatch, pages, message):
    monkeypatch.setattr("stilts.knowledge.documents.pages.MAX_PAGES", 2)
    write(path, numbered(3))
    with pytest.raises(ToolError, match=message):
        read_document(path, "f", pages)


def test_without_ocr_a_page_without_text_is_noted(path, monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    write(path, [*numbered(1), []])
    assert "no text layer on page 2" in read_document(path, "f").notes[0]


def test_without_ocr_a_scan_is_refused_with_the_command_that_adds_it(path, monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    write(path, [[], []])
    with pytest.raises(ToolError, match=r"no text layer on pages 1-2.*install.*ocr"):
        read_document(path, "f")


def test_a_password_is_named_as_the_cause(path):
    write(path, numbered(1), encrypt="secret")
    with pytest.raises(ToolError, match="is encrypted"):
        read_document(path, "f")


def test_a_file_that_was_cut_off_is_corrupt(path):
    write(path, numbered(1))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ToolError, match="is corrupt"):
        read_document(path, "f")
