import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.knowledge.tables import grid

HEADER = "day,item,units,price\n"
FIRST = "2024-01-05,Café table,1500,1250.5\n"
REST = "2024-01-19,Lamp,12,89.99\n2024-02-02,Rug,7,-15.5\n"
CLEAN = HEADER + FIRST + REST
ROWS = (
    ("2024-01-05", "Café table", 1500, 1250.5),
    ("2024-01-19", "Lamp", 12, 89.99),
    ("2024-02-02", "Rug", 7, -15.5),
)
EXPORTS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded": CLEAN.replace(",", " , "),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "upper-case header": HEADER.upper() + FIRST + REST,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "titles": "Sales report,,,\nExported,2024-03-01\n\n" + CLEAN,
    "units": HEADER + ",,pcs,EUR\n" + FIRST + REST,
    "repeated header": HEADER + FIRST + HEADER + REST,
    "total": CLEAN + "Total,,1519,1324.99\n",
    "total without a label": CLEAN + ",,1519,1324.99\n",
    "subtotals": f"{HEADER}{FIRST}Jan total,,1500,1250.5\n{REST}Subtotal,,19,74.49\nTotal,,1519,\n",
    "footnote": CLEAN + "\nSource: the ledger\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "german": "day;item;units;price\n05.01.2024;Café table;1.500;1.250,50 €\n"
    "19.01.2024;Lamp;12;89,99 €\n02.02.2024;Rug;7;-15,50 €\n",
    "american": HEADER + '1/5/24,Café table,"1,500","$1,250.50"\n'
    "1/19/24,Lamp,12,$89.99\n2/2/24,Rug,7,($15.50)\n",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_reads_like_the_clean_file(ask, export):
    result = ask(EXPORTS[export])
    assert (result.columns, result.rows) == (("day", "item", "units", "price"), ROWS)


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("a,b\n", "a b", []),
        ("name\nAnn\nBob\n", "name", [("Ann",), ("Bob",)]),
        ("x\n1,5\n2,5\n", "x", [(1.5,), (2.5,)]),
        ("1,2\n3,4\n", "column_1 column_2", [(1, 2), (3, 4)]),
        ("2020,a\n2021,b\n", "column_1 column_2", [(2020, "a"), (2021, "b")]),
        ("name,2022\nA,1\n", "name column_2022", [("A", 1)]),
        (",a\n0,x\n1,y\n", "column_1 a", [(0, "x"), (1, "y")]),
        ("By,Ann\nOn,2024-01-05\n\nname,n\nA,1\nB,2\n", "name n", [("A", 1), ("B", 2)]),
        ("name,n\nA,1\nB,2\nTotal sales,3\n", "name n", [("A", 1), ("B", 2)]),
        ('a,n\n"x,\n""y""",1\n', "a n", [('x,\n"y"', 1)]),
        ("a,A,Order,Unit Price (€)\n1,2,3,4\n", "a a_2 order_ unit_price", [(1, 2, 3, 4)]),
    ],
)
def test_the_header_is_told_from_the_data(ask, text, columns, rows):
    result = ask(text)
    assert (result.columns, result.rows) == (tuple(columns.split()), tuple(rows))


@pytest.mark.parametrize(
    ("text", "count", "note"),
    [
        (EXPORTS["titles"], 3, "above the table, from 'Sales report'"),
        (EXPORTS["total"], 3, "Left out rows that add up others (1), such as 'Total, 1519"),
        ("firm,sales\nShell,10\nBP,20\nTotal,25\n", 3, "labelled 'Total' count as data"),
        ("film,year\nGhost,1990\nTotal Recall,1990\n", 2, "'Total Recall' count as data"),
        ("name,n\nA,1\nB,2\nEnd of report\n", 3, "holds only 'End of report'"),
        ("a,b\n1,2,3\n4,5\n", 2, "more cells than the header"),
    ],
)
def test_what_was_left_out_or_is_doubtful_is_noted(ask, text, count, note):
    result = ask(text, "SELECT COUNT(*) FROM data")
    assert result.rows == ((count,),)
    assert note in " ".join(result.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "holds no data"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote is never closed"),
        (b"\x89PNG\0\0\0", "binary"),
        ("a," * grid.MAX_COLUMNS + "a\n" + "1," * grid.MAX_COLUMNS + "1\n", "over 900 columns"),
    ],
    ids=range(5),
)
def test_a_bad_file_gets_one_message(ask, content, message):
    with pytest.raises(ToolError, match=message):
        ask(content)


def test_too_many_cells_are_refused(ask, monkeypatch):
    monkeypatch.setattr(grid, "MAX_CELLS", 11)
    with pytest.raises(ToolError, match="over 11 cells"):
        ask(CLEAN)


labels = st.text('abé,;|"\n ', max_size=8).map(lambda text: f"x{text}x")


@given(
    st.lists(st.tuples(labels, st.integers(-(10**9), 10**9)), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(ask, rows, separator, quoting):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([("label", "n"), *rows])
    assert ask(out.getvalue()).rows == tuple(rows)


pieces = [*',,;\t"\n\n\r a1-', "Total", "2024", "1,234", "1.5", "kg", "1/2/2024", "# a: b", "{"]


@given(st.lists(st.sampled_from(pieces), max_size=30), st.sampled_from([".csv", ".txt", ".log"]))
def test_any_text_gives_a_table_or_a_refusal(ask, parts, suffix):
    try:
        result = ask("".join(parts), suffix=suffix)
    except ToolError as error:
        assert "SQL error" not in str(error)
    else:
        assert len(result.rows) == result.scanned
