"""docs/limits.md states the numbers that the code uses."""

import csv
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from stilts.app.config import fields
from stilts.frontends.ninep.wire import IO_HEADER_BYTES, MAX_MSIZE

PAGE = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
CELLS = re.findall(r"^\| (.+?) \| (\d.*?|At least.*?) \| .+? \| `?([\w.]*)`? ?\|$", PAGE, re.M)
ROWS = {what: (limit, setting) for what, limit, setting in CELLS}
UNITS = {"": 1, "million": 10**6, "MB": 10**6, "GB": 10**9, "KiB": 2**10, "MiB": 2**20}
DOCUMENTS, TABLES = "knowledge.documents", "knowledge.tables"

# For each number in a row, besides its setting's: the constants that must equal it.
SOURCES = {
    "A file to parse": ["workspace.syntax.MAX_CODE_CHARS"],
    "A config file to outline": ["knowledge.outline.keys._LONGEST_CONFIG"],
    "A data file or log to index": ["knowledge.refresh._DATA_CHARS"],
    "A search": ["workspace.search._MAX_QUERY_CHARS", "workspace.search.REGEX_SECONDS"],
    "A `.gitignore`": ["workspace.ignore._MAX_IGNORE_FILE_BYTES"],
    "A document, picture or table": [f"{DOCUMENTS}.files.MAX_BYTES"],
    "A document in a text format": [f"{DOCUMENTS}.text.MAX_BYTES", f"{DOCUMENTS}.files.MAX_LINES"],
    "An Office or EPUB file, unpacked": [
        f"{DOCUMENTS}.files.MAX_UNPACKED",
        f"{DOCUMENTS}.xlsx._MAX_UNPACKED",
        *(f"{DOCUMENTS}.files.{n}" for n in ("_HARMLESS_BYTES", "_MAX_RATIO", "_MAX_MEMBERS")),
    ],
    "Parsing a PDF": [f"{DOCUMENTS}.pdf._MAX_{n}" for n in ("MEMORY", "CHARS", "SECONDS")],
    "A table in a document": [f"{DOCUMENTS}.document._MAX_TABLE_CHARS"],
    "Pictures in a folder of documents": [f"{DOCUMENTS}.folders.MOST_PICTURES"],
    "Pages in one call": [f"{DOCUMENTS}.pages.MAX_PAGES"],
    "Pages by a vision model": [f"{DOCUMENTS}.looking.MOST_PAGES"],
    "A picture": [f"{DOCUMENTS}.image.MAX_PIXELS"],
    "A recording": ["knowledge.media.reading._MAX_BYTES"],
    "Subtitles": ["knowledge.media.subtitles._MAX_BYTES"],
    "A lecture PDF": ["knowledge.media.typesetting.MAX_CHARS"],
    "A table": [f"{TABLES}.grid.MAX_CELLS", f"{TABLES}.grid.MAX_COLUMNS", csv.field_size_limit()],
    "A query": [f"{TABLES}.query._MAX_SQL_CHARS", f"{TABLES}.query.MAX_SECONDS"],
    "A query's result": [f"{TABLES}.query.MAX_ROWS", f"{TABLES}.query._MAX_CHARS"],
    "An expression": ["knowledge.arithmetic.MAX_CHARS", "knowledge.arithmetic.MAX_DIGITS"],
    "A URL": ["knowledge.web.client._LONGEST_URL", "knowledge.web.client._MOST_REDIRECTS"],
    "A memory": ["knowledge.memory.memory.MAX_CHARS"],
    "A file of notes to import": ["knowledge.memory.notes.MAX_BYTES"],
    "A config file, `SKILL.md` or MCP file": [
        "app.config._MAX_FILE_BYTES tools.extensions.skills.MAX_BYTES"
        " tools.extensions.mcp.entries._MAX_BYTES"
    ],
    "A task file": ["app.evaluation.tasks._MAX_FILE_BYTES"],
    "JSON, TOML, YAML, XML and HTML": ["workspace.toml.MAX_KEY_PARTS"],
    "Markdown lists": ["knowledge.markdown.MAX_LISTS"],
    "Definitions and keys in the index": ["knowledge.outline.symbols.MAX_DEPTH"],
    "A model's tool arguments": ["models.dialects.literals._MAX_DEPTH"],
    "Brackets in an expression": ["knowledge.arithmetic.MAX_DEPTH"],
    "A path": ["workspace.paths._MAX_PATH_BYTES", "workspace.paths._MAX_NAME_BYTES"],
    "Child agents": ["agent.children._MOST_TASKS", "agent.children._MOST_CREATED"],
    "Stdin of `ask`, a line of the pipe, a write over 9P": [
        "frontends.cli.ask._MAX_STDIN_BYTES frontends.pipe.lines.MAX_LINE_BYTES"
        " frontends.ninep.nodes.MAX_WRITTEN_BYTES"
    ],
    "Stdin of `stilts tool`": ["frontends.cli.tools._MAX_STDIN_BYTES"],
    "A 9P message": [MAX_MSIZE - IO_HEADER_BYTES],
    "A 9P connection": [f"frontends.ninep.connection.MOST_{n}" for n in ("FIDS", "PENDING")],
    "An HTTP body": ["frontends.web.guard.MAX_JSON_BYTES"],
    "An upload": ["frontends.web.guard.MAX_UPLOAD_BYTES"],
    "A plan": ["agent.checklist.MOST_CHARS"],
    "Attachments in a session": ["agent.attachments.keeping.MOST_ATTACHMENTS"],
    "A model's reply": ["agent.run.MAX_REPLY_CHARS"],
    "Markdown in the web app": ["frontends.web.markdown.MOST_CHARS"],
    "A tool's result": ["agent.context.window._MOST_RESULT_CHARS frontends.cli.tools._MAX_CHARS"],
    "An MCP server": [
        f"tools.extensions.mcp.connection._{n}" for n in ("MOST_TOOLS", "KEPT_CHARS")
    ],
    "A command's output": ["tools.running.KEPT_CHARS"],
    "A command's time": ["safety.settings.MAX_TIMEOUT_SECONDS"],
    "Background tasks": ["safety.jobs.MAX_RUNNING"],
    "Events kept for a slow reader": ["app.feed.KEPT_EVENTS", "app.feed.KEPT_CHARS"],
}


def values(source):
    if isinstance(source, int):
        return {source}
    return {resolve_name(f"stilts.{name}") for name in source.split()}


@pytest.mark.parametrize("what", list(ROWS | SOURCES))
def test_a_stated_limit_is_the_one_in_the_code(what):
    limit, setting = ROWS[what]
    numbers = re.findall(r"\b(\d+(?:,\d{3})*)\b ?(million|[MG]B|[KM]iB|)", limit)
    stated = [{int(digits.replace(",", "")) * UNITS[unit]} for digits, unit in numbers]
    default = [{fields()[setting].default}] if setting else []
    assert stated == default + [values(source) for source in SOURCES.get(what, ())]
