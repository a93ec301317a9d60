"""Quoting the section of a project's docs, or the entry of its manifest, that is asked for."""

from collections.abc import Iterator

from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.findings import Findings
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.record import cite
from stilts.agent.run import Answer, Run
from stilts.core.markdown import fenced
from stilts.knowledge.documents.reading import is_prose
from stilts.knowledge.index import Symbol
from stilts.knowledge.standing import is_changelog
from stilts.knowledge.terms import match

_MANIFESTS = {
    "pyproject.toml": ("project", "tool.poetry"),
    "setup.cfg": ("metadata", "options"),
    "Cargo.toml": ("package", ""),
    "package.json": ("",),
}
"""With the tables in which each describes the project."""
_KNOWN_AS = {
    "requires-python": "Python versions supported, required or needed",
    "python_requires": "Python versions supported, required or needed",
    "rust-version": "Rust versions supported, required or needed",
    "engines": "Node versions supported, required or needed",
    "install_requires": "dependencies",
}
_COVERED = 0.75
_PASSAGES = 6
_SHOWN_CHARS = 900


def titled_part(run: Run, task: Task, found: Findings) -> Answer | None:
    """None unless a title says all that the question does, which leaves nothing to pick out."""
    if task.symbols:
        return None
    sections = list(_sections(run, found))
    if release := next((s for s in sections if _is_its_release(s, task.text)), None):
        return _quoted(run, release)
    if found.sought.odds["file"] + found.sought.odds["class"] > 0.5:
        return None
    if found.sought.odds["number"] > 0.5:
        sections = []
    titles = {entry: entry.name.rpartition(".")[2] for entry in _entries(run, task)}
    titles = {entry: _KNOWN_AS.get(title, title) for entry, title in titles.items()}
    titles |= {section: section.name for section in sections}
    fitting = [part for part, title in titles.items() if match(task.text, title) >= _COVERED]
    # "Version" is all of one title, and only a part of "Python versions".
    best = max(fitting, key=lambda part: match(titles[part], task.text) == 1, default=None)
    return _quoted(run, best) if best else None


def _sections(run: Run, found: Findings) -> Iterator[Symbol]:
    index = run.executor.context.index
    for passage in found.searched[:_PASSAGES]:
        section = index.symbol_at(passage.path, passage.start) if is_prose(passage.path) else None
        if section and section.end > section.start + 1:
            yield section


def _is_its_release(section: Symbol, question: str) -> bool:
    versions = {number for number in literals.figures(question) if "." in number}
    return is_changelog(section.path) and not versions.isdisjoint(literals.figures(section.name))


def _entries(run: Run, task: Task) -> Iterator[Symbol]:
    for path, tables in _MANIFESTS.items():
        if path in (task.paths or task.files):
            symbols = run.executor.context.index.symbols(path)
            yield from (s for s in symbols if s.qualified.rpartition(".")[0] in tables)


def _quoted(run: Run, part: Symbol) -> Answer:
    text = "\n".join(Source.load(run, part.path).between(part.start, part.end))
    citation = cite(part.path, part.start, part.end)
    shown = text if len(text) <= _SHOWN_CHARS else text[:_SHOWN_CHARS].rpartition("\n")[0] + "\n…"
    return Answer(f"From {citation}:\n{fenced(shown.strip())}", (citation,))
