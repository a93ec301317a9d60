"""Workbooks, JSON and logs."""

import json
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError

ROWS = (("a", 1), ("b", 2.125))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_the_first_sheet_with_a_table_is_the_default(ask):
    book = workbook(
        About=[["Read me"]],
        Sales=[["Sales"], *[[]] * 60, ["name", "n"], *ROWS, [], ["Total", 3.125]],
        Staff=[["who", "since"], ["c", date(2024, 1, 5)]],
    )
    result = ask(book)
    assert result.rows == ROWS
    assert "Only sheet Sales was read; `sheet` can choose About, Staff." in result.notes
    assert ask(book, sheet="staff").rows == ask(book, sheet="3").rows == (("c", "2024-01-05"),)
    with pytest.raises(ToolError, match="The sheets are: About, Sales, Staff"):
        ask(book, sheet="Costs")


def test_a_percentage_has_the_value_that_the_sheet_shows(ask):
    book = workbook(S=[["name", "share"], ["a", 0.07]])
    book["S"]["B2"].number_format = "0%"
    assert ask(book).rows == (("a", 7),)


def test_formulas_that_were_never_computed_are_noted(ask):
    result = ask(workbook(S=[["a", "b", "c"], [1, 2, "=A2+B2"]]))
    assert result.rows == ((1, 2, None),)
    assert "no saved result" in " ".join(result.notes)


@pytest.mark.parametrize(
    "text",
    [
        '[{"key": "a", "n": 1}, {"n": 2.125, "key": "b"}]',
        '{"key": "a\\u0000", "n": 1}\r\n\r\n{"key": "b", "n": 2.125}\r\n',
        '{"page": 1, "in": {"items": [{"key": "a", "n": 1}, {"key": "b", "n": 2.125}]}}',
        '{"a": {"n": 1}, "b": {"n": 2.125}}',
        '{"key": ["a", "b"], "n": [1, 2.125]}',
        '{"values": [["key", "n"], ["a", 1], ["b", 2.125]]}',
    ],
)
def test_the_shapes_of_json_give_one_table(ask, text):
    result = ask(text, suffix=".json")
    assert (result.columns, result.rows) == (("key", "n"), ROWS)


def test_nested_objects_are_columns_and_lists_stay_json(ask):
    result = ask('[{"user": {"id": 1}, "tags": ["x"]}, {"ok": true}]', suffix=".json")
    assert result.columns == ("user_id", "tags", "ok")
    assert result.rows == ((1, '["x"]', None), (None, None, "true"))


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        ('{"a": 1}\n{"a":', ".jsonl", "not valid JSON.*line 2"),
        ("[" * 100_000, ".json", "nested too deeply"),
        ("[]", ".json", "holds no data"),
        ("a,b\n1,2\n", ".xlsx", "corrupt, or is not really XLSX"),
        ("x", ".xls", "Save it as .xlsx"),
        ("x", ".pdf", "Use document_ingest"),
    ],
    ids=range(6),
)
def test_a_bad_file_gets_one_message(ask, content, suffix, message):
    with pytest.raises(ToolError, match=message):
        ask(content, suffix=suffix)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(values)
def test_any_json_gives_a_table_or_a_refusal(ask, value):
    try:
        result = ask(json.dumps(value), suffix=".json")
    except ToolError as error:
        assert "SQL error" not in str(error)
    else:
        assert len(result.rows) == result.scanned


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        (
            "2024-01-05 10:00:01,250 [\x1b[31mERROR\x1b[0m] lost\xa0it ms=12",
            {"time": "2024-01-05 10:00:01.250", "level": "ERROR", "message": "lost it ms=12"},
        ),
        (
            '192.0.2.1 - - [10/Oct/2023:13:55:36 +0200] "GET /a HTTP/1.1" 404 23',
            {"ip": "192.0.2.1", "time": "2023-10-10 13:55:36", "path": "/a", "status": 404},
        ),
        ('level=warn msg="slow disk" ms=30', {"level": "warn", "msg": "slow disk", "ms": 30}),
        ('{"level": "info", "req": {"ms": 3}}', {"level": "info", "req_ms": 3}),
        ("Jan  5 10:00:00 box cron[1]: ran", {"time": "Jan 5 10:00:00"}),
    ],
)
def test_a_log_has_the_fields_of_its_lines(ask, line, fields):
    result = ask(line + "\n", f"SELECT {', '.join(fields)} FROM data", ".log")
    assert result.rows == (tuple(fields.values()),)


def test_every_line_of_a_log_keeps_its_number(ask):
    result = ask("ERROR: boom\n  at main\n\nINFO: ok\n", "SELECT line, level FROM data", ".log.1")
    assert result.rows == ((1, "ERROR"), (2, None), (4, "INFO"))


def test_a_text_file_is_a_table_only_if_it_looks_like_one(ask):
    assert ask("name\tn\na\t1\nb\t2.125\n", suffix=".txt", decimal=".").rows == ROWS
    assert ask("Well, hello.\nBye.\n", suffix=".txt").columns == ("line", "text")
