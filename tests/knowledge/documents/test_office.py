import zipfile

import docx
import openpyxl
import pytest
from docx.oxml import OxmlElement

from stilts.core.errors import ToolError
from stilts.knowledge.documents.files import checked_version
from tests.support.documents import read_document


def read(path, document):
    document.save(path)
    return [(block.place, block.text) for block in read_document(path, path.name).blocks]


def test_word_keeps_headings_lists_and_tables_in_order(tmp_path):
    document = docx.Document()
    document.add_heading("Prices")
    table = document.add_table(3, 2)
    for n, text in enumerate(["item", "cost", "oak\nchair", "12", "none left", ""]):
        table.cell(*divmod(n, 2)).text = text
    table.cell(2, 0).merge(table.cell(2, 1))
    document.add_paragraph("After it.")
    document.add_heading("Steps", 2)
    document.add_paragraph("Order", "List Bullet")
    document.add_paragraph("Pay", "List Bullet")
    rows = "| item | cost |\n|---|---|\n| oak chair | 12 |\n| none left |  |"
    assert read(tmp_path / "f.docx", document) == [
        ("Prices", f"Prices\n\n{rows}\n\nAfter it."),
        ("Steps", "Steps\n\n- Order\n- Pay"),
    ]


def test_tracked_changes_are_read_as_accepted(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("Pay in ")
    for change, text in (("w:del", "30"), ("w:ins", "60")):
        run = paragraph.add_run(text).element
        run.addprevious(wrapper := OxmlElement(change))
        wrapper.append(run)
    assert read(tmp_path / "f.docx", document) == [("paragraph 1", "Pay in 60")]


def test_a_workbook_is_cited_by_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Report"], [], ["name", "n"], ["a", 0.1 + 0.2]):
        book.active.append(row)
    book.create_sheet("Notes").append(["Draft"])
    assert read(tmp_path / "f.xlsx", book) == [
        ("sheet Sheet", "Report\n\n| name | n |\n|---|---|\n| a | 0.3 |"),
        ("sheet Notes", "Draft"),
    ]


def test_a_merged_label_holds_for_each_row_and_a_merged_amount_counts_once(tmp_path):
    book = openpyxl.Workbook()
    for row in (["town", "item", "paid"], ["Ayr", "tea", 9], [None, "jam"], [None, "oats", 2]):
        book.active.append(row)
    for cells in ("A2:A3", "C2:C3"):
        book.active.merge_cells(cells)
    [(_, table)] = read(path := tmp_path / "f.xlsx", book)
    assert table.split("\n")[2:] == ["| Ayr | tea | 9 |", "| Ayr | jam |", "|  | oats | 2 |"]
    assert "in the first only" in read_document(path, "f").notes[0]


@pytest.fixture(params=["f.docx", "f.xlsx"])
def path(tmp_path, request):
    return tmp_path / request.param


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"PK\3\4 cut off", "is corrupt"), (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is encrypted")],
)
def test_a_file_that_is_no_archive_gets_one_message(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ToolError, match=message):
        read_document(path, path.name)


@pytest.mark.parametrize(("size", "message"), [(10, "is corrupt"), (6_000_000, "too large")])
def test_an_archive_of_something_else_gets_one_message(path, size, message):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(size))
    with pytest.raises(ToolError, match=message):
        read_document(path, path.name)


def test_an_older_format_says_how_to_save_it(tmp_path):
    with pytest.raises(ToolError, match=r"Save it as \.docx"):
        read_document(tmp_path / "f.doc", "f.doc")


def test_files_that_are_not_worth_opening_are_refused(tmp_path):
    (tmp_path / "big").write_text("1234")
    for name, message in {"big": "limit is 3", ".": "not a file", "gone": "Cannot read"}.items():
        with pytest.raises(ToolError, match=message):
            checked_version(tmp_path / name, 3)
