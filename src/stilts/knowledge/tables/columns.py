"""Deciding what a column holds, from all of its cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from typing import TypeVar

from stilts.knowledge.tables.dates import parse_date
from stilts.knowledge.tables.grid import Cell, quoted
from stilts.knowledge.tables.numbers import parse_number
from stilts.knowledge.tables.table import DecimalMark, Kind, Options, Value

_NO_TEXT = {"", "n/a", "#n/a", "null"}
_NO_VALUE = {
    *_NO_TEXT,
    *("na", "n.a.", "nan", "none", "nil", "-", "--", "\u2013", "\u2014", "?", ".", "\\n"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
"""In a column of text, NA may be North America and None an answer."""
_MAX_STRAYS = 0.35
"""The share of other things that a column of numbers or dates may hold."""
_EVIDENCE_ROWS = 200
_IDENTIFIER = re.compile(r"(^|_)(id|code|sku|zip|postcode|phone|version|ref|isbn|ip)$")
_WHOLE = re.compile(r"-?\d+(\.0)?")
_CODE = re.compile(r"0\d+|\d{20,}")
_DATE_NAME = re.compile(r"(^|_)date(_|$)")
_SERIAL_ZERO = datetime(1899, 12, 30)
_SERIALS = (20_000, 80_000)
"""The days from 1954 to 2119, as spreadsheets count them."""

T = TypeVar("T")


@dataclass
class Reading:
    kind: Kind
    values: Mapping[Cell, Value]
    """What each distinct cell means. A cell that is not here is empty."""
    notes: list[str] = field(default_factory=list)
    doubt: str = ""
    is_lossy: bool = False


def kind_of(cell: Cell) -> Kind:
    if parse_number(cell)[:2] != (None, None):
        return "number"
    return "text" if parse_date(cell) == (None, None) else "date"


def evident_marks(columns: Sequence[Sequence[Cell]]) -> set[DecimalMark]:
    """The decimal marks that the first rows of the columns of numbers leave no doubt about."""
    marks: set[DecimalMark] = set()
    for column in columns:
        cells = {cell for cell in column[:_EVIDENCE_ROWS] if str(cell).lower() not in _NO_VALUE}
        readings = [parse_number(cell)[:2] for cell in cells]
        if (None, None) not in readings:
            marks.update("," if pair[0] is None else "." for pair in readings if None in pair)
    return marks


def read_column(
    name: str, counts: Counter[Cell], options: Options, likely: DecimalMark | None
) -> Reading:
    """`likely` is the decimal mark that the rest of the file suggests."""
    present = {cell: n for cell, n in counts.items() if str(cell).lower() not in _NO_VALUE}
    if not present or _holds_codes(name, list(map(str, present))):
        return read_text(counts)
    reading = _numbers(name, present, options, likely) or _dates(name, present, options)
    if reading is None:
        return read_text(counts)
    if reading.doubt:
        return Reading(reading.kind, read_text(counts).values, doubt=reading.doubt)
    if strays := [cell for cell in present if cell not in reading.values]:
        reading.is_lossy = True
        reading.notes.append(
            f"{name} is not a {reading.kind} in {_rows(sum(present[cell] for cell in strays))}, "
            f"such as {quoted(strays[0])}, and counts as empty there."
        )
    if blanks := counts.total() - sum(present.values()):
        reading.notes.append(f"{name} has no value in {_rows(blanks)}.")
    return reading


def read_text(counts: Counter[Cell]) -> Reading:
    texts = (
        (cell, unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ")) for cell in counts
    )
    return Reading("text", {cell: text for cell, text in texts if text.lower() not in _NO_TEXT})


def _holds_codes(name: str, texts: Sequence[str]) -> bool:
    if _IDENTIFIER.search(name) and not all(map(_WHOLE.fullmatch, texts)):
        return True
    return any(map(_CODE.fullmatch, texts))


def _numbers(
    name: str, counts: Mapping[Cell, int], options: Options, likely: DecimalMark | None
) -> Reading | None:
    units: set[str] = set()

    def parse(cell: Cell) -> tuple[float | None, float | None]:
        with_point, with_comma, unit = parse_number(cell)
        units.add(unit)
        return with_point, with_comma

    if (found := _settle(counts, parse)) is None:
        return None
    values, open_cells = found
    reading = Reading("number", values)
    if open_cells:
        cell, (with_point, with_comma) = next(iter(open_cells.items()))
        mark = options.decimal or likely
        values |= {cell: pair[mark == ","] for cell, pair in open_cells.items()}
        if mark and not options.decimal:
            reading.notes.append(
                f"In {name}, {quoted(cell)} was read as {values[cell]}; "
                f'decimal="{"." if mark == "," else ","}" changes that.'
            )
        elif not mark:
            reading.doubt = (
                f"In {name}, {quoted(cell)} could be {with_point} or {with_comma}. "
                'Say which mark is the decimal one with decimal="." or decimal=",".'
            )
    if len(units := units - {""}) > 1:
        reading.is_lossy = True
        reading.notes.append(f"{name} mixes {' and '.join(sorted(units))}, without conversion.")
    elif units:
        reading.notes.append(f"{name} is in {units.pop()}.")
    elif _DATE_NAME.search(name) and all(_SERIALS[0] < n < _SERIALS[1] for n in values.values()):
        days = {c: _SERIAL_ZERO + timedelta(seconds=round(n * 86_400)) for c, n in values.items()}
        return Reading("date", _iso(days), [f"{name} was read as spreadsheet day numbers."])
    return reading


def _dates(name: str, counts: Mapping[Cell, int], options: Options) -> Reading | None:
    if (found := _settle(counts, parse_date)) is None:
        return None
    moments, open_cells = found
    if open_cells and not options.dates:
        cell, (day_first, month_first) = next(iter(open_cells.items()))
        doubt = (
            f"In {name}, {quoted(cell)} could be {day_first.date()} or {month_first.date()}. "
            'Say which with dates="dmy" or dates="mdy".'
        )
        return Reading("date", {}, doubt=doubt)
    moments |= {cell: pair[options.dates == "mdy"] for cell, pair in open_cells.items()}
    is_shifted = any(moment.utcoffset() for moment in moments.values())
    notes = [f"{name} was converted to UTC."] * is_shifted
    return Reading("date", _iso(moments), notes, is_lossy=is_shifted)


def _settle(
    counts: Mapping[Cell, int], parse: Callable[[Cell], tuple[T | None, T | None]]
) -> tuple[dict[Cell, T], dict[Cell, tuple[T, T]]] | None:
    """The cells' values, and both readings of any that the rest of the column does not decide.

    None if too many cells have no reading at all.
    """
    values: dict[Cell, T] = {}
    open_cells: dict[Cell, tuple[T, T]] = {}
    proven: set[int] = set()
    allowance = sum(counts.values()) * _MAX_STRAYS
    for cell, count in counts.items():
        first, second = parse(cell)
        if first is not None and second is not None:
            if first == second:
                values[cell] = first
            else:
                open_cells[cell] = first, second
        elif (only := second if first is None else first) is not None:
            values[cell] = only
            proven.add(int(first is None))
        elif (allowance := allowance - count) < 0:
            return None
    if len(proven) != 1:
        return values, open_cells
    side = proven.pop()
    return values | {cell: pair[side] for cell, pair in open_cells.items()}, {}


def _iso(moments: Mapping[Cell, datetime]) -> dict[Cell, Value]:
    plain = {cell: _in_utc(moment) for cell, moment in moments.items()}
    if all(moment.time() == time.min for moment in plain.values()):
        return {cell: moment.date().isoformat() for cell, moment in plain.items()}
    return {cell: str(moment).removesuffix("000") for cell, moment in plain.items()}


def _in_utc(moment: datetime) -> datetime:
    # The first and last years stand for "never", and shifting them could overflow.
    if moment.tzinfo and datetime.min.year < moment.year < datetime.max.year:
        moment = moment.astimezone(UTC)
    return moment.replace(tzinfo=None)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
