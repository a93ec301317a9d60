"""Memories as plain Markdown notes, and reading OptMem's log."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from pydantic import TypeAdapter

from stilts.core.errors import UsageError
from stilts.knowledge.memory.memory import MAX_LABEL_CHARS, Memory, checked
from stilts.knowledge.memory.secrets import own_secrets
from stilts.workspace.text import read_text

MAX_BYTES = 40_000_000
"""Notes can take 30 times their size in memory."""

_CONFIDENCE = 0.8
_DETAILS = " <!-- stilts "
_EXPORTED = ("topic", "kind", "source", "confidence", "project", "confirmed", "stale", "accesses")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n\w+:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_OPTMEM_RECORD = re.compile(r"#\d+ (\d{4}-\d\d-\d\d) (.*)")
_CHECKBOX = re.compile(r"^\[[ xX]\] ")

_Note = tuple[int, str, str]
"""Line number, heading and text."""


@dataclass
class Notes:
    memories: list[Memory] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """The place and the reason, for each note that cannot be a memory."""


def to_markdown(memories: Iterable[Memory]) -> str:
    """A list under each topic. A comment, which viewers hide, holds each memory's details."""
    lines = []
    for topic, group in groupby(sorted(memories, key=lambda m: (m.topic, m.id)), lambda m: m.topic):
        lines += ["", f"## {topic}" if topic else "# Memories", ""]
        for memory in group:
            details = json.dumps({name: getattr(memory, name) for name in _EXPORTED})
            hidden = details.replace("<", "\\u003c").replace(">", "\\u003e")
            lines.append(f"- {memory.content}{_DETAILS}{hidden} -->")
    return "".join(f"{line}\n" for line in lines[1:])


def read_notes(path: Path, project: str) -> Notes:
    """The notes of a Markdown file or an OptMem log. Those that name no project get this one."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path.name} is over {MAX_BYTES // 10**6} MB. Split it.")
    text = read_text(path, MAX_BYTES).text
    is_log = _OPTMEM_RECORD.match(text.lstrip()) is not None
    source = path.name.encode(errors="replace").decode()[:MAX_LABEL_CHARS]
    blank = Memory("", source=source, confidence=_CONFIDENCE, project=project)
    notes, secrets, adapter = Notes(), own_secrets(), TypeAdapter(Memory)
    for line, topic, note in _lines(text) if is_log else sorted(_markdown(text)):
        try:
            given = _logged(note) if is_log else _detailed(note)
            memory = adapter.validate_python(asdict(replace(blank, topic=topic)) | given)
            memory.project.encode()
            notes.memories.append(checked(memory, secrets))
        except UsageError as error:
            notes.refused.append(f"{path.name}:{line}: {error}")
        except (ValueError, RecursionError):
            notes.refused.append(f"{path.name}:{line}: Its date or details are damaged. Mend them.")
    return notes


def _lines(text: str) -> Iterator[_Note]:
    return ((n, "", line) for n, line in enumerate(text.split("\n"), 1) if line.strip())


def _logged(line: str) -> dict[str, object]:
    """OptMem writes `#NUMBER DATE TEXT`, padded with spaces."""
    if not (record := _OPTMEM_RECORD.fullmatch(line.strip())):
        raise ValueError(line)
    day = datetime.fromisoformat(record[1]).replace(tzinfo=UTC)
    return {"content": record[2], "confirmed": day.timestamp()}


def _detailed(note: str) -> dict[str, object]:
    content, marker, rest = " ".join(note.split("\n")).rpartition(_DETAILS)
    if not marker:
        return {"content": note}
    details = json.loads(rest.strip().removesuffix("-->"))
    if not isinstance(details, dict):
        raise ValueError(rest)
    return {name: details[name] for name in _EXPORTED if name in details} | {"content": content}


def _markdown(text: str) -> Iterator[_Note]:
    lines = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
    for number, line in enumerate(lines):
        # An exported memory is taken as it stands, even one that begins like a heading or a fence.
        if line.startswith("- ") and _DETAILS in line and line.rstrip().endswith("-->"):
            yield number + 1, "", line[2:]
            lines[number] = ""
    yield from _blocks("\n".join(lines))


def _blocks(text: str) -> list[_Note]:
    """Each paragraph, list item and table row. Code stays with the note that leads up to it."""
    from markdown_it import MarkdownIt

    from stilts.knowledge.markdown import keep_deep_text

    tokens = (
        MarkdownIt("commonmark").use(keep_deep_text).enable("table").disable("inline").parse(text)
    )
    notes: list[_Note] = []
    topic = opened = ""
    columns: list[str] = []
    cells: list[str] = []
    line = 0
    for token in tokens:
        line = token.map[0] + 1 if token.map else line
        match token.type, opened:
            case "inline", "heading_open":
                topic = token.content
            case "inline", "th_open" | "td_open":
                cells.append(token.content)
            case "inline", _:
                notes.append((line, topic, _CHECKBOX.sub("", token.content)))
            case "tr_close", "th_close":
                columns, cells = cells, []
            case "tr_close", _:
                pairs = zip(columns, cells, strict=False)
                notes.append((line, topic, "; ".join(f"{k}: {v}" for k, v in pairs if v)))
                cells = []
            case "fence" | "code_block", _:
                code = " ".join(f"`{c.strip()}`" for c in token.content.split("\n") if c.strip())
                leads = notes and notes[-1][1] == topic and notes[-1][2].endswith(":")
                start, _, lead = notes.pop() if leads else (line, topic, "")
                notes.append((start, topic, f"{lead} {code}"))
            case "html_block", _ if not token.content.lstrip().startswith("<!--"):
                notes.append((line, topic, token.content))
        opened = token.type
    return [note for note in notes if note[2].strip()]
