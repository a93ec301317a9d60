import subprocess
import sys
import zlib

import psutil
import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfgen.canvas import Canvas

from stilts.core.errors import ToolError
from stilts.knowledge.documents import library, ocr, pdf
from tests.support.documents import read_document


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


STOCK = "Stock\n\n| Part | Count |\n|---|---|\n| Chair | 12 |\n| Lamp | 9 |\n\nCounted in May."


def texts(path):
    return [block.text for block in read_document(path, "f").blocks]


@pytest.mark.parametrize(("drawn", "shown"), [(0, 90), (90, 0), (90, 90), (180, 0), (270, 270)])
def test_a_turned_page_reads_as_an_upright_one(path, drawn, shown):
    canvas = Canvas(str(path), pagesize=(800, 800))
    canvas.setPageRotation(shown)
    canvas.translate(400, 400)
    canvas.rotate(drawn)
    rows = {30: ["Stock"], 0: ["Part", "Count"], -14: ["Chair", "12"], -28: ["Lamp", "9"]}
    for y, cells in (rows | {-70: ["Counted in May."]}).items():
        for x, cell in zip((0, 120), cells, strict=False):
            canvas.drawString(x, y, cell)
    canvas.save()
    assert texts(path) == [STOCK]


def test_a_password_that_only_forbids_copying_is_no_obstacle(path):
    write(path, numbered(1), encrypt=StandardEncryption("", "owner", canCopy=0))
    assert texts(path) == ["Text 1."]


def test_what_was_filled_in_stands_beside_its_label(path):
    canvas = Canvas(str(path))
    for y, label in ((700, "Name"), (670, "Married"), (640, "Retired")):
        canvas.drawString(72, y, label)
    canvas.acroForm.textfield(value="Zoe Brandt", x=150, y=695, height=18)
    canvas.acroForm.checkbox(checked=True, x=150, y=665)
    canvas.acroForm.checkbox(x=150, y=635)
    canvas.acroForm.textfield(value="Unseen", x=150, y=600, annotationFlags="hidden")
    canvas.freeTextAnnotation("Paid", "/Helv 11 Tf", Rect=(72, 500, 300, 530))
    canvas.save()
    table = "| Name | Zoe Brandt |\n|---|---|\n| Married | [x] |\n| Retired | [ ] |"
    assert texts(path) == [f"{table}\n\nPaid"]


def test_an_exponent_is_not_run_into_its_number(path):
    line = (canvas := Canvas(str(path))).beginText(72, 700)
    for rise, size, piece in ((0, 11, "In 2019, 5 x 10"), (4, 7, "-12"), (0, 11, " g of 1,200.")):
        line.setRise(rise)
        line.setFont("Helvetica", size)
        line.textOut(piece)
    canvas.drawText(line)
    canvas.save()
    assert texts(path) == ["In 2019, 5 x 10⁻¹² g of 1,200."]


def test_a_pdf_under_another_name_is_not_read_as_text(path):
    write(path, numbered(1))
    with pytest.raises(ToolError, match="is a PDF"):
        texts(path.rename(path.with_name("2301.12345")))


def bomb(megabytes):
    """One page, whose drawing inflates to this much."""
    packer, piece = zlib.compressobj(), b"0 0 m 9 9 l S   " * 2**16
    first, again = (packer.compress(piece) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    stream = first + again * (megabytes - 1) + packer.flush()
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R>>",
        b"<</Length %d/Filter/FlateDecode>>stream\n%b\nendstream" % (len(stream), stream),
    ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


@pytest.mark.parametrize(("limit", "value"), [("_MAX_MEMORY", 150_000_000), ("_MAX_SECONDS", 0.2)])
def test_a_compression_bomb_is_refused_once_and_for_all(path, home, monkeypatch, limit, value):
    monkeypatch.setattr(pdf, limit, value)
    path.write_bytes(bomb(200))
    before = psutil.Process().children()
    for _ in range(2):
        with pytest.raises(ToolError, match=r"compression bomb.*at page 1"):
            library.Library(home).read(path, "f")
        monkeypatch.setattr(library, "parse", lambda *_: pytest.fail("It was opened again."))
    assert set(psutil.Process().children()) <= set(before)


def test_pages_that_add_up_to_too_much_text_are_refused(path, monkeypatch):
    monkeypatch.setattr(pdf, "_MAX_CHARS", 10)
    write(path, numbered(3))
    with pytest.raises(ToolError, match="over 10 characters by page 2"):
        texts(path)
    assert read_document(path, "f", "3").blocks[0].text == "Text 3."


def test_a_crash_of_the_parser_is_a_refusal(path):
    write(path, numbered(1))
    before = set(psutil.Process().children())
    with pytest.raises(ToolError, match="is corrupt at page 1"), pdf.open_pdf(path) as opened:
        opened._worker.kill()
        opened._worker.wait()
        opened.text(1)
    assert set(psutil.Process().children()) <= before


def test_the_parser_ends_when_its_parent_is_gone(path):
    write(path, numbered(1))
    command = [sys.executable, "-m", "stilts.knowledge.documents.pdf_worker", path, "9" * 12, "99"]
    assert subprocess.run(command, input=b"", stdout=subprocess.DEVNULL).returncode == 0
