"""The conditions that a question sets on a table's rows, and holding a query to them."""

import re
from calendar import month_name

from stilts.agent.playbooks.steps import literals
from stilts.knowledge.tables.table import Column, Table
from stilts.knowledge.terms import match, terms

_MONTHS = [name.lower() for name in month_name[1:]]
DATE = re.compile(rf"\b(\d{{4}}|\d\d?:\d\d|{'|'.join(_MONTHS)})\b", re.IGNORECASE)
_CONDITIONS = re.compile(r" WHERE (.*?)(?= GROUP BY| ORDER BY| LIMIT|$)", re.IGNORECASE)
# "Before May" and "since 2020" are ranges, which are left to the model.
_PERIOD = re.compile(
    r"\b(?:in|on|during|for) (?=\w)(?:(?P<iso>\d{4}-\d\d(?:-\d\d)?)"
    rf"|(?:(?P<month>{'|'.join(_MONTHS)})(?: of)? ?)?(?P<year>(?:19|20)\d\d)?)(?<! )\b(?! \d)",
    re.IGNORECASE,
)


def named(question: str, table: Table) -> dict[str, str]:
    """For each value of the table that the question names, the condition that selects it."""
    titles = {term for column in table.columns for term in terms(column.title)}
    filters: dict[str, str] = {}
    for column in sorted(table.columns, key=lambda column: column.distinct):
        for value in values_in(question, column):
            if not set(terms(value)) <= titles or value.isupper():
                filters.setdefault(value, f"{column.name} = {_quoted(value)}")
    if lines := next((column for column in table.columns if column.name == "text"), None):
        has_figures = any(column.kind == "number" for column in table.columns[1:])
        for phrase in _phrases(question, lines):
            if phrase.isdigit():
                if not has_figures and not DATE.fullmatch(phrase):
                    filters[phrase] = f"word(text, '{phrase}')"
            elif not any(phrase.lower() in value.lower() for value in filters):
                filters[phrase] = f"text LIKE {_quoted(f'%{phrase}%')}"
    dates = [column for column in table.columns if column.kind == "date"]
    if dates and (period := _period(question)):
        column = max(dates, key=lambda column: match(column.title, question))
        filters[period] = f"{column.name} LIKE '%{period}%'"
    return {v: f for v, f in filters.items() if not any(v != o and v in o for o in filters)}


def _period(question: str) -> str | None:
    """What the dates of the one day, month or year that the question names have in common."""
    found = list(_PERIOD.finditer(question))
    if len(found) != 1 or len(DATE.findall(question)) != len(DATE.findall(found[0][0])):
        return None
    iso, month, year = found[0].group("iso", "month", "year")
    if month:
        return f"{year or ''}-{_MONTHS.index(month.lower()) + 1:02}-"
    return iso or (year and f"{year}-")


def _phrases(question: str, lines: Column) -> list[str]:
    """What the question quotes, and its words that stand in some lines of a log but not in all."""
    bare = literals.without_quotations(question)
    words = [word for word in re.findall(r"/?\w[\w/.-]*\w", bare) if terms(word)]
    counts = {w: sum(_says(line, w, re.IGNORECASE) for line in lines.values) for w in words}
    telling = [word for word, count in counts.items() if 0 < count < len(lines.values)]
    return literals.quotations(question) or telling


def values_in(question: str, column: Column) -> list[str]:
    return [
        value
        for value in column.values
        if (len(value) > 2 and terms(value) and _says(question, value, re.IGNORECASE))
        or (value.isupper() and value not in "AI" and _says(question, value, re.NOFLAG))
    ]


def _says(question: str, value: str, flags: re.RegexFlag) -> bool:
    return re.search(rf"(?<!\w){re.escape(value)}(e?s)?(?!\w)", question, flags) is not None


def on_real_columns(sql: str, table: Table, filters: dict[str, str]) -> str:
    """Take a wrong or made-up column for the one that holds its value, or shares its name."""
    names = {column.name for column in table.columns}

    def mended(found: re.Match[str]) -> str:
        column = next((each for each in table.columns if each.name == found[1].lower()), None)
        may_hold_it = column and (column.kind != "text" or found[2] in column.values)
        return found[0] if may_hold_it else filters.get(found[2], found[0])

    def renamed(found: re.Match[str]) -> str:
        parts = set(found[0].split("_"))
        like = [n for n in names if parts <= set(n.split("_")) or parts >= set(n.split("_"))]
        is_known = found[0] in (*names, "data") or f"AS {found[0]}" in sql
        return like[0] if len(like) == 1 and not is_known else found[0]

    sql = re.sub(r"\b(\w+) = '?([\w/.-]+)'?(?= [A-Z]|$)", mended, sql)
    return re.sub(r"""'[^']*'|"[^"]*"|\b[a-z]\w*\b(?!\()""", renamed, sql)


def without_inventions(sql: str, question: str, table: Table) -> str:
    """Drop each condition, joined by AND, that owes nothing to the question or the table."""
    found = _CONDITIONS.search(sql)
    if not found or re.search(r"\b(OR|BETWEEN|SELECT)\b", found[1], re.IGNORECASE):
        return sql
    conditions = re.split(r" AND ", found[1], flags=re.IGNORECASE)
    real = {None, *(value for column in table.columns for value in column.values)}
    conditions = [c for c in conditions if not _is_stray_null(c, question)]
    kept = " AND ".join(c for c in conditions if _invented(c, question) in real)
    return sql[: found.start()] + f" WHERE {kept}" + sql[found.end() :] if kept else sql


def _is_stray_null(condition: str, question: str) -> bool:
    found = re.fullmatch(r"(\w+) IS NULL", condition, re.IGNORECASE)
    return found is not None and not match(found[1], question)


def _invented(sql: str, question: str) -> str | None:
    for text in re.findall(r"(?:[=<>]|LIKE) *'([^']*)'", sql, re.IGNORECASE):
        word = text.strip("%").lower()
        is_date = re.fullmatch(r"[\d :%-]+", text) and DATE.search(question)
        if not (is_date or word in question.lower() or match(word, question) == 1):
            return str(text)
    return None


def mismatch(sql: str, question: str, filters: dict[str, str]) -> str:
    """What the question holds and the query leaves out, or the other way round."""
    for value in filters:
        if value.lower().replace("'", "''") not in sql.lower():
            return f"its query ignored {value}"
    if re.search(r"= '\d{4}-\d\d-01'", sql) and (_period(question) or "").endswith("-"):
        return "its query took a month for its first day"
    written = {*literals.numbers(sql), *(digits.lstrip("0") for digits in re.findall(r"\d+", sql))}
    if ignored := set(literals.numbers(question)) - written - {"0"}:
        return f"its query ignored {min(ignored)}"
    if text := _invented(sql, question):
        return f"its query looked for {text}, which the question does not ask for"
    return ""


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
