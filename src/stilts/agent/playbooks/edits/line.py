"""Adding one line to a document or a config file."""

import re

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, choose, extract
from stilts.agent.playbooks.edits.changelog import add_entry, changelog_of
from stilts.agent.playbooks.edits.places import places
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.source import Edit, Source, apply, indent_of
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.knowledge.index import Symbol
from stilts.knowledge.terms import match

_WRITE = Question(
    "Write the one line to add, in the form of the others.",
    [
        (
            'port = 25\nhost = "mail"\nRequest: give the mailer a timeout of 20 in app.toml',
            "New line: timeout = 20",
        ),
        (
            "- Dark mode\n- Export to CSV\nRequest: mention Offline search in the feature list",
            "New line: - Offline search",
        ),
    ],
    opening="New line:",
)
_WHERE = Question(
    "Where among the other lines does the new one go?",
    [
        ("Add pears to the shopping list", "Position: last"),
        ("Put a title over everything else", "Position: first"),
        ("append 'done' to notes.txt", "Position: last"),
        ("insert the warning before the steps", "Position: first"),
    ],
    opening="Position:",
)
_MARK = re.compile(r"\s*(#{1,6} |[-*+] |\d+[.)] )")
_SHOWN_LINES = 6


async def add_line(run: Run, task: Task) -> Outcome | None:
    if outcome := await add_entry(run, task):
        return outcome
    named = [path] if (path := changelog_of(task)) else task.paths
    paths = named or [place.path for place in await places(run, task)]
    if not paths or (source := Source.load(run, paths[0])).language:
        return None
    quoted = [text for text in literals.quotations(task.text) if text not in source.text]
    peers = _peers(source, task, quoted[0] if quoted else "")
    shown = [source.lines[number - 1].strip() for number in peers[-_SHOWN_LINES:]]
    if len(quoted) == 1 and (_MARK.match(quoted[0]) or not source.symbols):
        line: str | None = quoted[0]
    elif len(quoted) == 1 and shown and (mark := _MARK.match(shown[-1])):
        line = mark[1] + quoted[0]
    else:
        line = await extract(
            run,
            _WRITE.about("\n".join([*shown, f"Request: {task.text}"])),
            lambda new: new not in shown and _is_as_asked(new, quoted, task.text),
            max_tokens=80,
        )
    if line is None:
        return None
    position = next(iter(await choose(run, _WHERE.about(task.text), ["last", "first"])))
    edit = _insert(source, peers, line, first=position == "first")
    return None if trees.flaw(edit) else await apply(run, edit)


def _is_as_asked(line: str, quoted: list[str], request: str) -> bool:
    is_complete = all(text in line for text in quoted) and match(line, request) >= 0.5
    return is_complete and not literals.invents_figures(_MARK.sub("", line, count=1), request)


def _peers(source: Source, task: Task, text: str) -> list[int]:
    """The lines that the new one will stand among."""
    mark = _MARK.match(text)
    same = [n for n, line in enumerate(source.lines, 1) if mark and line.startswith(mark[1])]
    if same and text.lstrip().startswith("#"):
        return same
    request = literals.without_quotations(task.text)
    for path in task.paths:
        request = request.replace(path.rpartition("/")[2], " ")
    sections = [s for s in source.symbols if s.kind == "section" and match(s.name, request) >= 0.5]
    section = max(sections, key=lambda s: (match(request, s.qualified), s.start), default=None)
    first, last = (section.start + 1, section.end) if section else (1, len(source.lines))
    filled = [n for n in range(first, last + 1) if any(map(str.isalnum, source.lines[n - 1]))]
    items = [n for n in filled if re.match(r"\s*([-*+]|\d+[.)]) ", source.lines[n - 1])]
    keys = [s.start for s in source.symbols if _is_key_of(s, section)]
    return keys or items or filled


def _is_key_of(symbol: Symbol, section: Symbol | None) -> bool:
    scope = f"{section.qualified}." if section else ""
    return symbol.kind == "key" and symbol.qualified == scope + symbol.name


def _insert(source: Source, peers: list[int], line: str, *, first: bool) -> Edit:
    if not peers:
        return source.inserting(0 if first else len(source.lines), [line])
    peer = peers[0 if first else -1]
    line = indent_of(source.lines[peer - 1]) + line
    end = max((s.end for s in source.symbols if s.start == peer), default=peer)
    if line.startswith("#") and source.lines[peer - 1].startswith("#"):
        return (
            source.inserting(peer - 1, [line, ""]) if first else source.inserting(end, ["", line])
        )
    if not source.path.lower().endswith(".json"):
        return source.inserting(peer - 1 if first else end, [line])
    line, above = line.removesuffix(","), source.lines[end - 1]
    if first or above.endswith(","):
        return source.inserting(peer - 1 if first else end, [f"{line},"])
    return source.replacing(end, end, [f"{above},", line])
