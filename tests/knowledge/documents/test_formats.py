"""Slides, pages, books and data, and the refusals that every format shares."""

import io
import json
import zipfile

import pptx
import pytest
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls

from stilts.core.errors import ToolError
from stilts.knowledge.documents import files, image
from stilts.knowledge.documents.document import table_lines
from tests.support.documents import archive, epub
from tests.support.pictures import plain, saved

PAGE = """<!DOCTYPE html><html><head><title>Shop</title><style>p { color: red }</style></head>
<body><nav><a href="/">Home</a></nav><script>let x = "<p>no</p>"</script>
<h1>Caf&eacute; <a href="#top">¶</a></h1><p>Open <b>every</b>
day.<br>Shut in May.<!-- not yet --><p hidden>Draft
<ul><li>Tea<li>Cake</ul>
<h2>Prices</h2>
<table><tr><th>Kind<th>Size<th>€<tr><td rowspan=2>Tea<td>small<td>2<tr><td>large<td>3</table>
<pre># a comment
  indented</pre>"""
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.fixture(params=SAVED_AS)
def encode(request):
    return SAVED_AS[request.param]


def deck():
    slides = (presentation := pptx.Presentation()).slides
    first, second, _ = (slides.add_slide(presentation.slide_layouts[n]) for n in (5, 6, 6))
    first.shapes.title.text = "Sales"
    table = first.shapes.add_table(2, 2, 0, 4_000_000, 900, 900).table
    for n, text in enumerate(["town", "units", "Ayr", "7"]):
        table.cell(*divmod(n, 2)).text = text
    first.shapes.add_group_shape().shapes.add_textbox(0, 2_000_000, 9, 9).text = "Up\vagain"
    first.notes_slide.notes_text_frame.text = "Thank the team."
    figures = CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Cost", (0, 2.5))
    second.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 900, 900, figures)
    presentation.save(data := io.BytesIO())
    return data.getvalue()


def test_slides_give_their_text_tables_charts_and_notes(passages):
    table = "| town | units |\n|---|---|\n| Ayr | 7 |"
    chart = ("slide 2", "|  | Cost |\n|---|---|\n| May | 0 |\n| June | 2.5 |")
    first = ("slide 1", f"Sales\n\nUp\nagain\n\n{table}\n\nNotes: Thank the team.")
    assert passages("Talk.PPTX", deck()) == [first, chart]
    assert passages("Talk.PPTX", deck(), "2-") == [chart]


def edited(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as zipped:
        return archive({name: change(zipped.read(name)) for name in zipped.namelist()})


def test_a_slide_show_reads_as_its_presentation(passages):
    show = edited(deck(), lambda part: part.replace(b".presentation.main", b".slideshow.main"))
    assert passages("a.ppsx", show) == passages("a.pptx", deck())


def test_a_slide_gives_its_equations_smart_art_and_merged_cells(passages):
    slide = (presentation := pptx.Presentation()).slides.add_slide(presentation.slide_layouts[6])
    table = slide.shapes.add_table(2, 2, 0, 900, 90, 90).table
    for n, text in enumerate(["Ayr", "2", "", "3"]):
        table.cell(*divmod(n, 2)).text = text
    table.cell(0, 0).merge(table.cell(1, 0))
    points = b"<model><p><r><t>Plan</t></r></p><p/><p><r><t>Build</t></r></p></model>"
    diagram = Part(PackURI("/ppt/diagrams/data1.xml"), "text/xml", slide.part.package, points)
    link = slide.part.relate_to(diagram, "diagramData")
    slide.shapes.element.append(
        parse_xml(
            f"<AlternateContent {nsdecls('a', 'p', 'r')}><Choice><p:sp><p:nvSpPr><p:nvPr/>"
            "</p:nvSpPr><p:spPr/><p:txBody><a:p><a:r><a:t>10</a:t></a:r>"
            '<a:r><a:rPr baseline="30000"/>'
            "<a:t>3</a:t></a:r><oMath><t>=x</t></oMath></a:p></p:txBody></p:sp><p:graphicFrame>"
            "<p:nvGraphicFramePr><p:nvPr/></p:nvGraphicFramePr><p:xfrm/>"
            '<a:graphic><a:graphicData uri="d">'
            f'<relIds r:dm="{link}"/></a:graphicData></a:graphic></p:graphicFrame></Choice>'
            "</AlternateContent>"
        )
    )
    presentation.save(data := io.BytesIO())
    text = "10³=x\n\nPlan\nBuild\n\n| Ayr | 2 |\n|---|---|\n| Ayr | 3 |"
    assert passages("a.pptx", data.getvalue()) == [("slide 1", text)]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("10<sup>&minus;3</sup> on the 1<sup>st</sup>", "10⁻³ on the 1st"),
        ('<s>9</s> 8<b style="DISPLAY: none">7</b>', "~~9~~ 8"),
        ("<ol start=3 type=a><li>x<li value=9>y<li>z</ol>", "c. x\ni. y\nj. z"),
        ("<ol reversed><li>x<li>y</ol>", "2. x\n1. y"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "1/(x^2)"),
        ('<math alttext="x_1"><mi>x</mi><mn>1</mn></math>', "x_1"),
    ],
)
def test_what_tags_mean_is_kept_in_the_text(passages, markup, text):
    assert passages("a.html", markup) == [("paragraph 1", text)]


@pytest.mark.parametrize(
    ("declared", "used", "text"),
    [
        ("windows-1251", "cp1251", "Привет"),
        ("Shift_JIS", "shift_jis", "こんにちは"),
        ("Shift_JIS", "cp932", "①番"),
        ("gb2312", "gbk", "朱镕基"),
        ("windows-1251", "utf-8", "Привет"),
        ("utf-8", "cp1252", "“Café”"),
        ("utf-16le", "cp1252", "“Café”"),
        ("iso-8859-1", "cp1252", "“Café”"),
        ("utf-16", "utf-16", "Привет"),
    ],
)
def test_a_page_or_a_chapter_is_read_in_its_own_encoding(passages, declared, used, text):
    page = f'<meta charset="{declared}"><p>{text}</p>'.encode(used)
    assert passages("a.html", page) == [("paragraph 1", text)]
    book = edited(epub("chapter"), lambda part: page if b"chapter" in part else part)
    assert passages("a.EPUB", book) == [("part 1", text)]


def test_a_page_gives_what_a_browser_shows(passages, encode):
    table = "| Kind | Size | € |\n|---|---|---|\n| Tea | small | 2 |\n| Tea | large | 3 |"
    assert passages("a.HTML", encode(PAGE)) == [
        ("Café", "Café\n\nOpen every day.\nShut in May.\n\n- Tea\n- Cake"),
        ("Prices", f"Prices\n\n{table}\n\n# a comment\n  indented"),
    ]


def test_a_page_of_unclosed_tags_is_read(passages):
    assert passages("a.html", "<font>word " * 1500 + "end")[-1][1].endswith("word end")


def test_a_book_is_read_in_the_order_of_its_spine(passages):
    book = epub("<h1>Ashore</h1><p>We landed.</p>", "<p>We left.</p>")
    assert passages("a.epub", book) == [("Ashore", "Ashore\n\nWe landed."), ("part 2", "We left.")]


@pytest.mark.parametrize("listed", ["book/ch%201.xhtml", "book/font.otf"])
def test_a_book_is_refused_only_if_its_text_is_encrypted(passages, listed):
    listing = f'<encryption><CipherReference URI="{listed}"/></encryption>'
    book = epub("<p>Text.</p>", extra={"META-INF/encryption.xml": listing})
    if "font" in listed:
        assert passages("a.epub", book) == [("part 1", "Text.")]
    else:
        with pytest.raises(ToolError, match="DRM"):
            passages("a.epub", book)


@pytest.mark.parametrize(
    ("name", "mode", "white"),
    [("a.png", "I;16", 65_535), ("a.tif", "I;16", 4_095), ("a.tif", "F", 1), ("a.avif", "L", 255)],
)
def test_a_picture_of_any_depth_has_the_same_shades(tmp_path, name, mode, white):
    picture = Image.new(mode, (64, 64), white)
    picture.paste(Image.new(mode, (32, 64), white / 5 if mode == "F" else white // 5))
    picture.save(tmp_path / name)
    with image.open_pictures(tmp_path / name) as pictures:
        shown = pictures.render(1)
    assert [shown.getpixel((x, 9))[0] for x in (9, 55)] == pytest.approx([51, 255], abs=3)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_delimited_file_is_a_table(passages, encode, separator):
    text = "name,town\n\nZoë,Ayr\nBob,Oban\n".replace(",", separator)
    table = "| name | town |\n|---|---|\n| Zoë | Ayr |\n| Bob | Oban |"
    assert passages("a.CSV", encode(text)) == [("rows 1-2", table)]


def test_a_title_of_two_cells_is_not_taken_for_the_header(passages):
    [(_, text)] = passages("a.csv", "Exported,May\na,b,c,d\n1,2,3,4\n5,6,7,8\n")
    assert text.startswith("Exported May\n\n| a | b | c | d |\n|---")


def test_each_part_of_a_long_table_has_the_header_and_its_own_rows(passages):
    found = passages("a.csv", "id,item\n" + "".join(f"{n},thing\n" for n in range(1, 160)))
    assert len(found) > 2 and found[-1][0].endswith("-159")
    for place, text in found:
        header, _, *rows = text.split("\n")
        assert header == "| id | item |"
        assert place == f"rows {rows[0].split()[1]}-{rows[-1].split()[1]}"


@pytest.mark.parametrize("layout", [{}, {"indent": 2, "ensure_ascii": False}])
def test_json_reads_the_same_however_it_is_laid_out(passages, encode, layout):
    value = {"shop": {"name": "Zoë", "staff": [{"id": 1}, {"id": 2}]}}
    text = 'shop.name: "Zoë"\nshop.staff[0]: {"id": 1}\nshop.staff[1]: {"id": 2}'
    assert passages("a.json", encode(json.dumps(value, **layout))) == [("values 1-3", text)]


def test_a_comment_in_code_is_no_heading(passages):
    assert passages("a.py", "# Setup\nx = 1\n") == [("lines 1-2", "# Setup\nx = 1")]


def test_subtitles_are_cited_by_time(passages):
    assert passages("a.srt", "1\n00:01:05,000 --> 00:01:09,000\nHello.\n") == [
        ("1:05-1:09", "Hello.")
    ]


@pytest.mark.parametrize(
    "suffix", ["pdf", "docx", "pptx", "xlsx", "epub", "png", "jpg", "html", "csv"]
)
@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "is empty"), (b"\0\x81torn", "corrupt|binary")]
)
def test_an_empty_or_corrupt_file_is_refused(passages, suffix, content, cause):
    with pytest.raises(ToolError, match=cause):
        passages(f"a.{suffix}", content)


@pytest.mark.parametrize("suffix", ["pptx", "epub"])
def test_archives_that_unpack_to_too_much_are_refused(passages, suffix, monkeypatch):
    with pytest.raises(ToolError, match="zip bomb: it unpacks"):
        passages(f"a.{suffix}", archive({"a.xml": b" " * 6_000_000}))
    monkeypatch.setattr(files, "_MAX_MEMBERS", 2)
    with pytest.raises(ToolError, match="zip bomb: it holds 3 files"):
        passages(f"a.{suffix}", archive(dict.fromkeys("abc", "")))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pptx", b"\xd0\xcf\x11\xe0 and so on", "encrypted"),
        ("a.ppt", b"x", "Save it as .pptx"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '{"a": 1,}', "not valid JSON"),
        ("a.html", "<font>word " * 3000, "nested too deeply"),
        ("a.html", "<script>draw()</script>", "holds no text"),
        ("a.png", plain(), "found no text.*vision"),
        ("a.png", saved(Image.effect_noise((99, 99), 50))[:500], "corrupt"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_cause_of_a_refusal_is_named(passages, name, content, cause):
    with pytest.raises(ToolError, match=cause):
        passages(name, content)


@pytest.mark.parametrize(
    ("name", "piece"), [("a.txt", "a\n"), ("a.csv", "1\n"), ("a.html", "<p>"), ("a.json", "1,")]
)
def test_a_file_of_too_many_small_pieces_is_refused_unparsed(passages, name, piece):
    with pytest.raises(ToolError, match="over 1,000,000"):
        passages(name, piece * 1_000_001)


def test_a_table_that_repeats_one_long_cell_is_refused_before_it_is_written_out():
    with pytest.raises(ToolError, match="over 100,000,000 characters"):
        table_lines([["x" * 32_000] * 10] * 1_000)


def test_a_picture_of_too_many_pixels_is_refused(passages, monkeypatch):
    monkeypatch.setattr(image, "MAX_PIXELS", 63)
    with pytest.raises(ToolError, match="too large"):
        passages("a.png", plain((8, 8)))
