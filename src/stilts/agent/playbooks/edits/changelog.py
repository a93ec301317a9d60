"""Adding an entry to a changelog, among the changes that are not released yet."""

import re

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.knowledge.index import Symbol
from stilts.knowledge.standing import is_changelog
from stilts.knowledge.terms import match

_ENTRY = Question(
    "Write the entry that the request wants in the changelog.",
    [
        ("note in the changelog that uploads can be paused", "Entry: Uploads can be paused"),
        ("Add a CHANGES.md line for the fixed login crash", "Entry: Fix the login crash"),
    ],
    opening="Entry:",
)
_BY_ROLE = re.compile(rf"\b{literals.CHANGELOG}\b", re.IGNORECASE)
_AS_THE_PLACE = re.compile(
    rf"\b(?:in|to) the {literals.CHANGELOG}(?: that\b|\W*$|[:,])", re.IGNORECASE
)
_ITEM = re.compile(r" *[-*+] +")
_UNRELEASED = re.compile(r"unreleased|upcoming|in development", re.IGNORECASE)


def changelog_of(task: Task) -> str | None:
    """The one that the request names, by its file or by what it is."""
    files = task.paths or (task.files if _BY_ROLE.search(task.text) else ())
    return min(filter(is_changelog, files), key=len, default=None)


def is_destination(text: str) -> bool:
    """Whether something is to go in the changelog, and not in code that handles one."""
    return _AS_THE_PLACE.search(text) is not None


async def add_entry(run: Run, task: Task) -> Outcome | None:
    """None if the request says where it goes, or the file has no releases."""
    if not (path := changelog_of(task)):
        return None
    source = Source.load(run, path)
    releases = [s for s in source.symbols if _version(s) or _UNRELEASED.search(s.name)]
    said = literals.figures(literals.without_quotations(task.text))
    if not releases or any(_version(release) in said for release in releases):
        return None
    if not (entry := await _entry(run, task)):
        return None
    mark = next(filter(None, map(_ITEM.match, source.lines)), None)
    line = (mark[0] if mark else "- ") + entry
    return await apply(run, _with_entry(source, releases[0], line, task.text))


def _version(section: Symbol) -> str | None:
    return next((figure for figure in literals.figures(section.name) if "." in figure), None)


async def _entry(run: Run, task: Task) -> str | None:
    if dictated := [text for text in literals.quotations(task.text) if " " in text]:
        return _ITEM.sub("", dictated[0], count=1) if _ITEM.match(dictated[0]) else dictated[0]

    def is_faithful(entry: str) -> bool:
        return match(entry, task.text) >= 0.6 and not literals.invents_figures(entry, task.text)

    return await extract(run, _ENTRY.about(task.text), is_faithful, max_tokens=60)


def _with_entry(source: Source, newest: Symbol, line: str, request: str) -> Edit:
    if not _UNRELEASED.search(newest.name):
        return source.inserting(newest.start - 1, [*_heading_like(source, newest), "", line, ""])
    groups = [s for s in source.symbols if newest.start < s.start <= newest.end]
    group = max(groups, key=lambda s: (match(s.name, request), -s.start), default=newest)
    has_items = any(map(_ITEM.match, source.between(group.start, group.end)))
    return source.inserting(group.end, [line] if has_items else ["", line])


def _heading_like(source: Source, section: Symbol) -> list[str]:
    title, first = "Unreleased", source.lines[section.start - 1]
    if hashes := re.match(r"#+ ", first):
        return [hashes[0] + title]
    if any(map(str.isalnum, first)):
        return [title, source.lines[section.start][0] * len(title)]
    return [first[0] * len(title), title, first[0] * len(title)]
