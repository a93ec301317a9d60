from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.knowledge.tables.dates import parse_date
from stilts.knowledge.tables.numbers import parse_number


def table(cells, title="x"):
    return f"name;{title}\n" + "".join(f"a;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1 234,5", "1'000", "\u22123", "4-"], [1234.5, 1000, -3, -4]),
        (["₹12,34,567", "₹1,000"], [1234567, 1000]),
        (["5%", "7.5 %"], [5, 7.5]),
        (["1", "n/a", "-", "#DIV/0!"], [1, None, None, None]),
        (["007", "12"], ["007", "12"]),
        (["NA", "EU"], ["NA", "EU"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        (["Jan 5th, 2024", "5-Feb-24", "2024/3/1"], ["2024-01-05", "2024-02-05", "2024-03-01"]),
        (["1/13/2024 12:30 AM"], ["2024-01-13 00:30:00"]),
        (["2024-01-05T01:00:00+02:00"], ["2024-01-04 23:00:00"]),
        (["Jan 5 10:00:00"], ["Jan 5 10:00:00"]),
    ],
)
def test_a_column_is_read_from_all_of_its_cells(ask, cells, values):
    assert [value for (value,) in ask(table(cells), "SELECT x FROM data").rows] == values


@pytest.mark.parametrize(
    ("cell", "doubt", "option", "value"),
    [
        ("1.234", "could be 1.234 or 1234", {"decimal": ","}, 1234),
        ("1,234", "could be 1234 or 1.234", {"decimal": "."}, 1234),
        ("01/02/2024", "could be 2024-02-01 or 2024-01-02", {"dates": "mdy"}, "2024-01-02"),
    ],
)
def test_an_ambiguous_column_waits_for_an_option(ask, cell, doubt, option, value):
    with pytest.raises(ToolError, match=f"In x, '{cell}' {doubt}"):
        ask(table([cell]), "SELECT MAX(x) FROM data")
    assert ask(table([cell]), "SELECT name FROM data").rows == (("a",),)
    assert ask(table([cell]), "SELECT x FROM data", **option).rows == ((value,),)


def test_a_mark_taken_from_another_column_is_noted(ask):
    result = ask("units;price\n1.500;2,5\n", "SELECT units FROM data")
    assert result.notes == ("In units, '1.500' was read as 1500; decimal=\".\" changes that.",)


def test_a_stray_word_is_noted_and_kept_in_a_column_of_its_own(ask):
    result = ask(table([1, 2, "about 3"]), "SELECT SUM(x), MAX(x_text) FROM data")
    assert result.rows == ((3, "about 3"),)
    assert "x is not a number in 1 row, such as 'about 3'" in result.notes[0]


def test_mixed_currencies_are_noted(ask):
    assert "x mixes $ and €" in ask(table(["$1", "2 €"]), "SELECT SUM(x) FROM data").notes[0]


def test_day_numbers_are_dates_only_under_a_title_that_says_so(ask):
    assert ask(table([45296], "date")).rows == (("a", "2024-01-05"),)
    assert ask(table([45296], "amount")).rows == (("a", 45296),)


@given(
    st.decimals(-(10**12), 10**12, places=2),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "CHF {}", "{}%"]),
)
def test_a_formatted_amount_is_read_back(amount, marks, form):
    text = form.format(f"{amount:,}".translate(str.maketrans(",.", marks)))
    expected = (float(amount), None) if marks[1] == "." else (None, float(amount))
    assert parse_number(text)[:2] == expected


@given(
    st.dates(date(1970, 1, 1), date(2068, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%y", "%d %B %Y", "%a, %b %d, %Y", "%d-%b-%y"]),
)
def test_a_formatted_date_is_read_back(day, form):
    assert parse_date(day.strftime(form))[0] == datetime(day.year, day.month, day.day)


@given(st.text("0123456789.,-+e()$ /:T", max_size=14))
def test_no_cell_is_both_a_number_and_a_date(cell):
    assert parse_number(cell)[:2] == (None, None) or parse_date(cell) == (None, None)
