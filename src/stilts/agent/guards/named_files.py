"""Opening the files that a request names, which saves the model a step that it may not take."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from stilts.agent.executor import Outcome
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.documents.reading import format_of
from stilts.store.log import Evidence
from stilts.tools.passages import Extract
from stilts.workspace.paths import Workspace
from stilts.workspace.walk import walk

_MOST_FILES = 3
_MOST_WORDS = 500
_LINES_BEFORE = 10
_QUERY_CHARS = 2_000
_QUOTED = re.compile(r"""(?<!\w)(["'`])(?P<path>[^\n]{1,200}?)\1(?:, line (?P<line>\d{1,9}))?""")
_BARE = re.compile(r"(?<![\w./\\~+-])(?P<path>[\w./\\~+-]*\w)(?::(?P<line>\d{1,9}))?")
_READERS = {
    **dict.fromkeys(("pdf", "docx", "pptx", "epub"), "document_ingest"),
    **dict.fromkeys(("delimited", "xlsx"), "describe_table"),
}


async def open_named_files(run: Run) -> list[tuple[str, Outcome]]:
    """Each file's name and content. They share one cap."""
    executor, usual = run.executor, run.executor.context
    named = await asyncio.to_thread(unambiguous_files, run.prompt.text, usual.workspace)
    named = {name: line for name, line in named.items() if name not in run.log.attachments}
    if not named:
        return []
    available = {tool.name for tool in executor.toolbox.tools}
    opened = []
    executor.context = replace(usual, max_chars=run.window.chars("evidence") // len(named))
    try:
        for name, line in named.items():
            reader = _READERS.get(format_of(name), "")
            if reader == "document_ingest" and reader in available:
                outcome = await _read_document(run, name)
            elif reader in available:
                outcome = await run.call(reader, path=name)
            elif line > _LINES_BEFORE:
                outcome = await run.call("read_file", path=name, start=line - _LINES_BEFORE)
            else:
                outcome = await run.call("read_file", path=name)
            opened.append((name, outcome))
    finally:
        executor.context = usual
    return [(name, read) for name, read in opened if read.ok and not _is_known(read, run)]


async def _read_document(run: Run, name: str) -> Outcome:
    """Of a long one, the passages that match the request, or else its opening."""
    query = run.prompt.text.replace(name, " ")[-_QUERY_CHARS:].strip()
    outcome = await run.call("document_ingest", path=name, query=query)
    if isinstance(outcome.result.details, Extract) and not outcome.result.details.shown:
        return await run.call("document_ingest", path=name)
    return outcome


def _is_known(outcome: Outcome, run: Run) -> bool:
    """Whether the last that the conversation holds of this file is this very text."""
    evidence = [body for body in run.log.recent if isinstance(body, Evidence)]
    path, text = outcome.call.arguments["path"], outcome.result.text
    earlier = [e for e in evidence if e.call.arguments.get("path") == path][:-1]
    if not earlier or earlier[-1].text != text:
        return False
    return any(text in message.text for message in run.log.messages)  # A playbook's reads are not.


def unambiguous_files(text: str, workspace: Workspace) -> dict[str, int]:
    """The first few files that a text names beyond doubt, each with the line it names, or 0."""
    mentions = sorted([*_QUOTED.finditer(text), *_BARE.finditer(text)], key=re.Match.start)
    listed: list[str] | None = None
    found: dict[str, int] = {}
    for mention in mentions[:_MOST_WORDS]:
        path = mention["path"].replace("\\", "/")
        names = _as_written(path, workspace)
        if not names and PurePosixPath(path).suffix[1:2].isalpha():
            listed = [file.name for file in walk(workspace).files] if listed is None else listed
            ending = f"/{path.casefold()}"
            names = [name for name in listed if f"/{name.casefold()}".endswith(ending)]
        if len(names) == 1:
            found.setdefault(names[0], int(mention["line"] or 0))
        if len(found) == _MOST_FILES:
            break
    return found


def _as_written(path: str, workspace: Workspace) -> list[str]:
    with suppress(ToolError, OSError):
        if (real := workspace.resolve(path)).is_file():
            return [workspace.name(real)]
    return []
