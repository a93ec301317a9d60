"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata

from stilts.knowledge.tables.grid import Cell
from stilts.knowledge.tables.table import DecimalMark

_CURRENCY = (
    r"(?:US|R|[ACS])?\$|[€£¥₹₩₽₺₪฿]|kr\.?|zł|Kč"
    r"|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR"
)
_MEASURE = r"[mk]?g|[mck]?m|m?[lL]|m?s|min|h|[kKMGT]i?B|k?Wh?|°[CF]|lbs?|oz|pcs"
UNIT = re.compile(rf"%|{_CURRENCY}|{_MEASURE}")

_AMOUNT = re.compile(
    rf"(?P<open>\()? ?(?P<sign>[-+])? ?(?P<prefix>{_CURRENCY})? ?(?P<inner>[-(])? ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d{1,3})?)"
    rf"(?P<after>[-)])? ?(?P<suffix>{UNIT.pattern})? ?(?P<close>\))?",
    re.ASCII,
)
_PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.(?:\d{1,2}|\d{4,20}))?", re.ASCII)
_SPELLINGS = {
    mark: re.compile(
        # The second form of grouping is the Indian one: 12,34,567.
        rf"(?P<whole>0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+"
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})?"
        rf"(?:[{mark}](?P<fraction>\d+))?(?P<exponent>[eE].+)?"
    )
    for mark, group in (".,", ",.")
}
_LOOKALIKES = str.maketrans("\u2212\u2013\u2019", "--'")
_MAX_CHARS = 50


def parse_number(cell: Cell) -> tuple[float | None, float | None, str]:
    """Its value with a decimal point and with a decimal comma, where it has one, and its unit."""
    if not isinstance(cell, str):
        return (cell, cell, "") if _is_storable(cell) else (None, None, "")
    if _PLAIN.fullmatch(cell):
        return (float(cell), None, "") if "." in cell else (int(cell), int(cell), "")
    if len(cell) > _MAX_CHARS:
        return None, None, ""
    match = _AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell).translate(_LOOKALIKES))
    if not match:
        return None, None, ""
    signs = "".join(match[name] or "" for name in ("open", "sign", "inner", "after", "close"))
    if signs not in ("", "+", "-", "()"):
        return None, None, ""
    sign = "" if signs in ("", "+") else "-"
    unit = match["prefix"] or match["suffix"] or ""
    return _value(sign, match["digits"], "."), _value(sign, match["digits"], ","), unit


def _value(sign: str, digits: str, mark: DecimalMark) -> float | None:
    if not (match := _SPELLINGS[mark].fullmatch(digits)):
        return None
    whole = sign + re.sub(r"\D", "", match["whole"] or "0")
    fraction, exponent = match["fraction"] or "", match["exponent"] or ""
    value = float(f"{whole}.{fraction}{exponent}") if fraction or exponent else int(whole)
    return value if _is_storable(value) else None


def _is_storable(number: float) -> bool:
    return abs(number) < 2**63 if isinstance(number, int) else math.isfinite(number)
