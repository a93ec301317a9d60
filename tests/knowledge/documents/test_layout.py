import io
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from stilts.knowledge.documents.layout import Fragment, arrange
from tests.support.documents import pdf

LEFT = [
    "The harbour was dredged in the",
    "spring, when the tides were low",
    "and the boats were away.",
]
RIGHT = [
    "A second quay was built later",
    "from the stone of the old fort",
    "that stood on the hill.",
]
ROWS = [("Part", "Count", "Price"), ("Oak chair", "12", "40.50"), ("Lamp", "", "9.00")]
TABLE = "| Part | Count | Price |\n|---|---|---|\n| Oak chair | 12 | 40.50 |\n| Lamp |  | 9.00 |"


def column(x, lines, top=700):
    return [(x, top - 14 * n, line) for n, line in enumerate(lines) if line]


def across(pieces):
    return sorted(pieces, key=lambda piece: (-piece[1], piece[0]))


@pytest.fixture
def text(passages):
    return lambda page: "\n\n".join(text for _, text in passages("f.pdf", pdf(page)))


@pytest.mark.parametrize("stored", [list, across, lambda pieces: pieces[::-1]])
@pytest.mark.parametrize("offset", [0, 5])
def test_columns_are_read_one_after_the_other_however_they_are_stored(text, stored, offset):
    title = (150, 730, "A history of the town, told across both of its columns")
    page = stored([title, *column(72, LEFT), *column(320, RIGHT, 700 - offset)])
    assert text(page).split() == " ".join([title[2], *LEFT, *RIGHT]).split()


@pytest.mark.parametrize("stored", [list, across])
def test_a_table_keeps_its_rows_and_its_empty_cells(text, stored):
    cells = [
        c
        for x, lines in zip((72, 200, 300), zip(*ROWS, strict=True), strict=True)
        for c in column(x, lines)
    ]
    page = [(72, 730, "Stock"), *stored(cells), (72, 630, "Counted in May.")]
    assert text(page) == f"Stock\n\n{TABLE}\n\nCounted in May."


def test_a_cell_that_wraps_stays_one_cell(passages):
    long = "Stops the pump and closes both of the valves until someone has checked the tank"
    rows = [("Key", "Effect"), ("Red", long), ("Green", "Starts it"), ("Blue", "Tests it")]
    cells = [[Paragraph(cell, getSampleStyleSheet()["Normal"]) for cell in row] for row in rows]
    SimpleDocTemplate(data := io.BytesIO()).build([Table(cells, [80, 170])])
    [(_, table)] = passages("f.pdf", data.getvalue())
    assert table.split("\n")[2:] == [f"| {key} | {effect} |" for key, effect in rows[1:]]


def test_bullets_make_no_table(text):
    page = across(
        [*column(72, ["1.", "2.", "3."]), *column(100, ["Open it", "Fill it", "Shut it"])]
    )
    assert text(page) == "1. Open it\n2. Fill it\n3. Shut it"


def test_a_hyphenated_word_is_joined(text):
    assert text("They bought a refrig-\nerator in June.") == "They bought a refrigerator in June."


@given(st.lists(st.tuples(*map(st.integers, (0, 1, 0, 5), (8, 4, 12, 14)), st.integers(1, 30))))
def test_no_word_is_lost_or_repeated(boxes):
    fragments = [
        Fragment(f"w{n}" + " x" * length, 60 * x, 60 * x + 45 * width, 9 * y, size)
        for n, (x, width, y, size, length) in enumerate(boxes)
    ]
    words = [word for line in arrange(fragments, 10) for word in line.text.split()]
    assert Counter(filter(str.isalnum, words)) == Counter(
        " ".join(f.text for f in fragments).split()
    )


def test_close_rows_of_figures_under_a_spaced_header_stay_apart(text):
    rows = [(700, "Year", "Tonnes"), (680, "2021", "52"), (668, "2022", "54"), (656, "2023", "57")]
    page = [cell for y, year, mass in rows for cell in ((72, y, year), (200, y, mass))]
    assert text(page).split("\n")[2:] == [f"| {year} | {mass} |" for _, year, mass in rows[1:]]


def test_the_dots_of_a_table_of_contents_are_left_out(text):
    assert text("Moorings " + ". " * 30 + "12") == "Moorings … 12"
