"""Real OCR on pages that the tests print and then scan."""

import pytest
from PIL import Image

from stilts.core.errors import ToolError
from stilts.knowledge.documents import ocr
from stilts.knowledge.documents.library import Library
from tests.support.documents import pdf, scan
from tests.support.files import lay_out
from tests.support.pictures import saved, sign

pytestmark = pytest.mark.skipif(not ocr.is_installed(), reason="needs the ocr extra")

INVOICE = [
    (72, 760, "Invoice 4471 is due on 12 March."),
    *((72, 720, "Part"), (300, 720, "Count"), (450, 720, "Price")),
    *((72, 700, "Oak chair"), (300, 700, "12"), (450, 700, "40.50")),
]


def test_a_crooked_scan_among_typed_pages_is_read_once(tmp_path, home, monkeypatch):
    lay_out(tmp_path, {"a.pdf": pdf("Typed.", scan(INVOICE, skew=1.5), scan("Page three."))})
    library = Library(home, max_ocr_pages=1)
    document = library.read(tmp_path / "a.pdf", "a.pdf")
    table = "| Part | Count | Price |\n|---|---|---|\n| Oak chair | 12 | 40.50 |"
    assert [(block.place, block.text) for block in document.blocks] == [
        ("page 1", "Typed."),
        ("page 2", f"Invoice 4471 is due on 12 March.\n\n{table}"),
    ]
    assert document.methods == ("text layer", "OCR")
    assert document.notes[0].startswith("Not read: page 3.")
    assert document.notes[1] == "OCR read page 2."
    monkeypatch.setattr(ocr, "_engine", lambda: pytest.fail("The page was recognised again."))
    assert library.read(tmp_path / "a.pdf", "a.pdf", "2").blocks == document.blocks[1:]
    with pytest.raises(ToolError, match="OCR was turned off"):
        library.read(tmp_path / "a.pdf", "a.pdf", "2", ocr=False)


def test_a_photograph_is_turned_upright_as_its_camera_says(passages):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = scan("Gate code 9152").crop((0, 0, 500, 400)).rotate(90, expand=True)
    assert passages("a.JPG", saved(sideways, "JPEG", exif=exif)) == [("image", "Gate code 9152")]


@pytest.mark.parametrize("angle", [90, 180])
def test_a_page_that_was_fed_in_the_wrong_way_is_read_in_order(passages, angle):
    text = "First open the valve.\nThen start the pump."
    page = scan(text).crop((0, 0, 500, 400)).rotate(angle, expand=True)
    assert passages("a.png", saved(page)) == [("image", text)]


def test_lettering_on_a_transparent_ground_is_read(passages):
    assert passages("a.png", sign("HARBOUR")) == [("image", "HARBOUR")]


def test_a_scrolled_screenshot_is_read_in_parts_that_cut_no_line(passages):
    strip, lines = Image.new("L", (400, 12_000), "white"), ["Meet at nine", "Bring the key"]
    for top, line in zip((1_980, 2_400), lines, strict=True):
        strip.paste(scan(line).crop((100, 140, 500, 180)), (0, top))
    assert passages("a.png", saved(strip)) == [("image", "\n\n".join(lines))]
