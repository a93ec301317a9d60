"""Arithmetic, and questions about every row of a data file. The model never does a sum."""

import re
from collections.abc import Sequence

from stilts.agent.narrow import Question, write
from stilts.agent.playbooks.steps import conditions, grounding, literals
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.knowledge.tables.loading import is_table
from stilts.knowledge.tables.table import Rows, Table
from stilts.knowledge.terms import match, rank, terms

_EXPRESSION = Question(
    "Write the calculation as one Python expression. Do not work it out.",
    [
        ("Take 18 away from 640, then halve it", "Expression: (640 - 18) / 2"),
        ("what's 12 percent of 3,150?", "Expression: 3150 * 12 / 100"),
        ("7 boxes of 24 pens, shared by 6 people. How many each?", "Expression: 7 * 24 / 6"),
        ("square root of 2025", "Expression: sqrt(2025)"),
    ],
    opening="Expression:",
)
_SHOP = "Table data(shop text, day date, item text, sold number)\n"
_QUERY = Question(
    "Write one SQLite query that answers the question.",
    [
        (
            f"{_SHOP}Use: sold, item = 'tea'\nQuestion: On how many days were under 5 teas sold?",
            "SELECT COUNT(*) FROM data WHERE item = 'tea' AND sold < 5;",
        ),
        (
            f"{_SHOP}Use: sold\nQuestion: Which shop sold the most overall?",
            "SELECT shop, SUM(sold) FROM data GROUP BY shop ORDER BY SUM(sold) DESC LIMIT 1;",
        ),
        (
            f"{_SHOP}Use: shop = 'Pier'\nQuestion: how much did the Pier sell altogether",
            "SELECT SUM(sold) FROM data WHERE shop = 'Pier';",
        ),
    ],
    opening="SELECT",
)
_WRITTEN_SUM = re.compile(r"[-(\d][\d\s.,()]*(?:(?:\*\*|[-+*/^\u00d7÷]|% of)[\d\s.,()-]+)+")
_HUNDREDTHS = re.compile(r"%|cent|pct|pence|penn|hundred|\d ?(?:cm|cl|p)\b", re.IGNORECASE)
_COUNTS = ("no", "one", "two", "three", "four")
_ROUNDING = re.compile(
    rf",? (?:rounded )?(?:to|with) (?:(?P<places>\d|{'|'.join(_COUNTS)}) ?"
    r"(?:decimal places?|decimals?|dp)|the nearest (?:whole number|integer))\b",
    re.IGNORECASE,
)
_USUAL_PLACES = 2
_TEMPERATURES = (0, 0.6, 0.9)
_MOST_TABLES = 6
_MOST_COLUMNS = 30
_FEWEST_RECORDS = 5
_ENOUGH_COVERAGE, _SOME_COVERAGE = 0.3, 0.05
_SHOWN_ROWS = 20


def written_sum(text: str) -> str | None:
    """Arithmetic in symbols, if it holds every number of the request."""
    found = max((m[0].strip(" .,") for m in _WRITTEN_SUM.finditer(text)), key=len, default="")
    is_date = re.fullmatch(r"\d+([-/])\d+\1\d+", found)
    whole = len(literals.numbers(found)) == len(literals.numbers(text)) > 1
    # Among other words, 2019-2020 and 24/7 are no sums.
    is_name = re.fullmatch(r"\d+[-/]\d+", found) and terms(text.replace(found, ""))
    return found if whole and not (is_date or is_name) else None


async def calculate(run: Run, task: Task) -> Answer | None:
    given = set(literals.numbers(task.text))
    if not given:
        return None
    expression = written_sum(task.text)
    for temperature in (None, *_TEMPERATURES) if expression else _TEMPERATURES:
        if temperature is not None:
            question = _EXPRESSION.about(task.text)
            expression = await write(
                run, question, max_tokens=60, stop=("\n", "="), temperature=temperature
            )
        if expression and "100" not in given and not _HUNDREDTHS.search(task.text):
            expression = re.sub(r" ?/ ?100\b", "", expression)  # Copied from the example.
        if expression and given <= set(literals.numbers(expression)):
            outcome = await run.call("calculate", expression=expression.strip())
            if outcome.ok:
                return Answer(outcome.result.text)
    return None


async def query(run: Run, task: Task) -> Answer | None:
    table = await _choose_table(run, task)
    if not isinstance(table, Table):
        return table
    question = re.sub(re.escape(table.path.rpartition("/")[2]), "the table", task.text, flags=re.I)
    question, places = _without_rounding(question)
    filters = conditions.named(question, table) if run.settings.uses("value-hints") else {}
    asked = _QUERY.about(_posed(question, table, filters))
    figures, problem = _figures(question, table), "the model wrote no query"
    for temperature in _TEMPERATURES:
        rest = await write(run, asked, max_tokens=120, stop=(";", "\n\n"), temperature=temperature)
        sql = conditions.without_inventions(" ".join(f"SELECT {rest}".split()), question, table)
        sql = conditions.on_real_columns(sql, table, filters)
        if len(figures) == 1 and figures[0] not in sql and "GROUP BY" in sql:
            sql = sql.replace("COUNT(*)", f"SUM({figures[0]})")  # It counted rows, not the figure.
        if rest and not (problem := conditions.mismatch(sql, question, filters)):
            outcome = await run.call("query_table", path=table.path, sql=sql)
            if isinstance(outcome.result.details, Rows):
                return _report(outcome.result.details, table, places)
            problem = outcome.result.text
    return Answer.failure(f"I could not write a query for {table.path}: {problem.rstrip('.')}.")


def _without_rounding(question: str) -> tuple[str, int]:
    """The question, and the decimal places that it wants, which code can see to."""
    if not (found := _ROUNDING.search(question)):
        return question, _USUAL_PLACES
    places = (found["places"] or "0").lower()
    return question.replace(found[0], ""), int(
        places if places.isdigit() else _COUNTS.index(places)
    )


async def _choose_table(run: Run, task: Task) -> Table | Answer | None:
    names = [path for path in task.paths or task.files if is_table(path)]
    by_name = [names[position] for position, _, _ in rank(task.text, names)]
    tables = []
    for path in list(dict.fromkeys([*by_name, *sorted(names, key=_is_json)]))[:_MOST_TABLES]:
        outcome = await run.call("describe_table", path=path)
        if isinstance(table := outcome.result.details, Table):
            # A JSON file with few records is more likely to hold settings.
            tables += [table] * (table.rows >= _FEWEST_RECORDS or not _is_json(path))
        elif task.paths and not _is_json(path):
            return Answer.failure(outcome.result.text)
    best = max(tables, key=lambda table: _relevance(task, table), default=None)
    # In a folder of tables alone, the answer can be nowhere else.
    enough = _SOME_COVERAGE if len(names) == len(task.files) else _ENOUGH_COVERAGE
    return best if best and (task.paths or _relevance(task, best) >= enough) else None


def _is_json(path: str) -> bool:
    return path.lower().endswith(".json")


def _relevance(task: Task, table: Table) -> float:
    titles = [column.title for column in table.columns]
    values = [
        value for column in table.columns for value in conditions.values_in(task.text, column)
    ]
    return match(task.text, " ".join([table.path, *titles, *values]))


def _figures(question: str, table: Table) -> list[str]:
    # The first column mostly numbers the rows, and "how many orders" does not ask for its sum.
    return [
        c.name for c in table.columns[1:] if c.kind == "number" and match(c.title, question) == 1
    ]


def _posed(question: str, table: Table, filters: dict[str, str]) -> str:
    columns = sorted(table.columns, key=lambda column: -match(question, column.title))
    shown = [column for column in table.columns if column in columns[:_MOST_COLUMNS]]
    lines = [f"Table data({', '.join(f'{column.name} {column.kind}' for column in shown)})"]
    figures = _figures(question, table)
    if filters or figures:
        lines.append(f"Use: {', '.join([*figures, *filters.values()])}")
    if conditions.DATE.search(question) and not any("LIKE" in f for f in filters.values()):
        lines += [f"{column.name} is YYYY-MM-DD" for column in shown if column.kind == "date"]
    return "\n".join([*lines, f"Question: {question}"])


def _report(result: Rows, table: Table, places: int) -> Answer:
    method = " ".join([f"Computed over all {result.scanned:,} rows: {result.sql}", *result.notes])
    if not any(cell is not None for row in result.rows for cell in row):
        return Answer(f"{grounding.NOT_FOUND} no row matches.\n{method}", (table.path,))
    rows: list[Sequence[object]] = [*result.rows[:_SHOWN_ROWS]]
    if len(result.rows) > 1:
        rows.insert(0, result.columns)
    cells = [[_shown(cell, places) for cell in row] for row in rows]
    if len(cells) > 1 and len(result.columns) > 1:
        lines = [*_as_markdown(cells), ""]
    else:
        lines = [" | ".join(row) for row in cells]
    if len(result.rows) > _SHOWN_ROWS:
        lines.append(f"({len(result.rows) - _SHOWN_ROWS:,} more rows)")
    return Answer("\n".join([*lines, method]), (table.path,))


def _as_markdown(cells: list[list[str]]) -> list[str]:
    """A bar or a line's end inside a cell would shift its row, and a reader would drop the rest."""
    head, *body = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in cells)
    return [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body)]


def _shown(cell: object, places: int) -> str:
    if isinstance(cell, float) and abs(cell) >= 1 and round(cell, places) != cell:
        return f"{cell:.{places}f} (rounded from {cell})"
    return "" if cell is None else str(cell)
