"""Requests for a list or an overview, which code can give whole and a model would invent."""

import asyncio
import re
import shlex
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks import read
from stilts.agent.playbooks.steps import grounding, literals
from stilts.agent.playbooks.steps.intent import points_here, wants_a_test
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.record import cite
from stilts.agent.run import Answer, Run
from stilts.core.markdown import fenced
from stilts.knowledge.index import Symbol
from stilts.knowledge.standing import is_test
from stilts.knowledge.terms import terms
from stilts.safety.process import Completed
from stilts.tools.reading import FileList
from stilts.workspace.search import search
from stilts.workspace.syntax import language_of

_Survey = Callable[[Run, Task], Awaitable[Answer | None]]

_ONE, _LINES, _FILES = "one answer", "all matches", "all files"
_OUTLINE, _OVERVIEW, _HISTORY = "all definitions", "an overview", "git history"
_WHICH = Question(
    "Say what each message asks for: one answer, all matches of a word, all files,"
    " all definitions, an overview of the project, or git history.",
    [
        (request, f"It asks for {kind}")
        for request, kind in (
            ("Where is the session cookie signed?", _ONE),
            ("Where is send_mail used?", _LINES),
            ("What's in the assets folder?", _FILES),
            ("How many retries does the client make?", _ONE),
            ("What methods does Cart have?", _OUTLINE),
            ("who calls drop_stale?", _LINES),
            ("I'm new here, what does this repo do?", _OVERVIEW),
            ("Which file has the colour tables?", _ONE),
            ("What were the last few commits?", _HISTORY),
            ("Show the HACK notes", _LINES),
            ("What does drop_stale do?", _ONE),
            ("How many Go files are there?", _FILES),
            ("Is the word Stripe anywhere in the code?", _LINES),
            ("Is there a class that adds up the prices?", _ONE),
            ("list the functions of mail.js", _OUTLINE),
            ("what have I not committed yet", _HISTORY),
            ("sum up this code base for me", _OVERVIEW),
            ("What image types can it open?", _ONE),
            ("Where is draw_menu defined?", _ONE),
        )
    ],
    opening="It asks for",
)
_WORD = Question(
    "Say which word to search for.",
    [
        ("show every line that mentions refunds", "Word: refunds"),
        ("Are there any print calls left in the code?", "Word: print"),
    ],
    opening="Word:",
)
_LIKELY = 0.5
_LIKELY_WITHOUT_A_NAME = 0.7
_SHOWN_CHARS = 300
_SHOWN_ENTRIES = 60
_LINE_CHARS = 120
_CITED = 5


async def survey(run: Run, task: Task) -> Answer | None:
    """None for a request that wants one thing, or names nothing to list."""
    is_of_code = any(map(language_of, task.paths or task.files))
    if not is_of_code or task.missing_paths or not run.settings.uses("survey"):
        return None
    if (plain := _plainly_wanted(task)) and (answer := await plain(run, task)):
        return answer
    odds = await choose(run, _WHICH.about(task.text[:_SHOWN_CHARS]), [_ONE, *_SURVEYS])
    has_members = task.paths or any(symbol.kind == "class" for symbol in task.symbols)
    if has_members and 2 * odds[_OUTLINE] > odds[_LINES]:
        odds[_OUTLINE] += odds.pop(_LINES)  # A small model takes either kind of list for the other.
    kind = max(odds, key=odds.__getitem__)
    enough = _LIKELY_WITHOUT_A_NAME if kind == _LINES and not _spelled(task) else _LIKELY
    return await _SURVEYS[kind](run, task) if kind != _ONE and odds[kind] > enough else None


def _plainly_wanted(task: Task) -> _Survey | None:
    """Some requests say so little beside what they name that the model need not be asked."""
    named = " ".join([*task.paths, *(symbol.qualified for symbol in task.symbols)])
    rest = set(terms(task.text)) - set(terms(named))

    def says_only(words: str, asides: str) -> bool:
        return bool(rest & set(terms(words))) and rest <= set(terms(f"{words} {asides}"))

    if task.symbols and says_only("test", "cover unit file") and not wants_a_test(task.text):
        return _tests if task.text.rstrip().endswith("?") else None
    if task.symbols:
        is_called = re.search(r"^(?:who|what|which \w+) (?:calls?|uses?) ", task.text, re.I)
        return _lines if is_called and rest <= set(terms("call use function method code")) else None
    if task.paths:
        is_size = says_only("lines characters long length big size", "many count number file code")
        return _sizes if is_size else None
    is_overview = says_only("project repo repository codebase package library", "explain describe")
    return _overview if is_overview and points_here(task.text) else None


async def _lines(run: Run, task: Task) -> Answer | None:
    if not (sought := _spelled(task) or await _word(run, task.text[:_SHOWN_CHARS])):
        return None
    context = run.executor.context
    for word in dict.fromkeys([sought, sought.removesuffix("s") or sought]):
        query = rf"\b{word}\b" if word.isidentifier() else word
        found = await asyncio.to_thread(search, context.workspace, query)
        if hits := [hit for hit in found.hits if hit.name in task.paths or not task.paths]:
            break
    else:
        where = " or ".join(task.paths) or "this folder"
        return grounding.not_found(" ".join([f"no line in {where} has {sought}.", *found.gaps]))
    hits.sort(key=lambda hit: (not language_of(hit.name), is_test(hit.name)))
    entries = [
        f"{hit.name}:{hit.line}{f' in {owner.qualified}' if owner else ''}:"
        f" {hit.text.strip()[:_LINE_CHARS]}"
        for hit in hits[:_SHOWN_ENTRIES]
        for owner in [context.index.symbol_at(hit.name, hit.line)]
    ]
    total = sum(found.counts[name] for name in task.paths or found.counts)
    text = "\n".join([_listed(f"Lines with `{word}`", entries, total), *found.gaps])
    return Answer(text, tuple(f"{hit.name}:{hit.line}" for hit in hits[:_CITED]))


async def _tests(run: Run, task: Task) -> Answer | None:
    name = task.symbols[0].name
    paths = [path for path in run.executor.context.index.mentions(name) if is_test(path)]
    if not paths:
        return grounding.not_found(f"no test file mentions {name}. One may reach it indirectly.")
    return await _lines(run, replace(task, text=f"`{name}`", paths=paths))


def _spelled(task: Task) -> str | None:
    """What the request quotes, or writes as code."""
    text = task.text
    for path in literals.path_like(text):
        text = text.replace(path, "it") if any(p.endswith(path) for p in task.paths) else text
    names = [re.split(r"\.|::", name)[-1] for name in literals.code_names(text)]
    return next(iter([*literals.quotations(text), *names, *(s.name for s in task.symbols)]), None)


async def _word(run: Run, text: str) -> str | None:
    words = [word for word in literals.names(text) if terms(word)]
    return next(iter(await choose(run, _WORD.about(text), words))) if words else None


async def _files(run: Run, task: Task) -> Answer | None:
    """Those of a folder or a type that the request names, or else all."""
    if task.paths or task.symbols:
        return None
    words = {word.strip("./").lower() for word in re.findall(r"[\w./-]+", task.text)}
    paths = [PurePosixPath(file) for file in task.files]
    folders = {str(folder) for path in paths for folder in path.parents[:-1]}
    named = [f for f in folders if words & {f.lower(), f.lower().rpartition("/")[2]}]
    folder = min(named, key=lambda f: (f.lower() not in words, len(f), f), default="")
    suffixes = Counter(p.suffix for p in paths if words & {p.suffix[1:], language_of(p.name)})
    suffix = next((suffix for suffix, _ in suffixes.most_common() if suffix), "")
    pattern = "/".join(filter(None, [folder, suffix and f"**/*{suffix}"]))
    found = (await run.call("list_files", pattern=pattern)).result.details
    if not isinstance(found, FileList):
        return None
    title = f"Files{f' ending in {suffix}' * bool(suffix)} in {folder or 'this folder'}"
    return Answer(_listed(title, found.names, found.total))


async def _sizes(run: Run, task: Task) -> Answer:
    sources = [Source.load(run, path) for path in task.paths]
    lines = [
        f"{s.path} has {len(s.lines):,} lines and {len(s.text):,} characters." for s in sources
    ]
    return Answer("\n".join(lines), tuple(task.paths))


async def _outline(run: Run, task: Task) -> Answer | None:
    index = run.executor.context.index
    if owner := next((s for s in task.symbols if s.kind == "class"), None):
        path, title = owner.path, f"Definitions in `{owner.qualified}`"
        inside = [s for s in index.symbols(path) if _owner_of(s) == owner.qualified]
    elif task.paths and not task.symbols:
        path, title = task.paths[0], f"Definitions in {task.paths[0]}"
        inside = [symbol for symbol in index.symbols(path) if not _owner_of(symbol)]
    else:
        return None
    if not (listed := [symbol for symbol in inside if symbol.kind in (*CALLABLE, "class")]):
        return None
    listed.sort(key=lambda symbol: symbol.name.startswith("_"))
    entries = [f"{symbol.start}: {symbol.signature or symbol.name}" for symbol in listed]
    span = cite(path, min(s.start for s in listed), max(s.end for s in listed))
    return Answer(_listed(title, entries, len(entries)), (span,))


def _owner_of(symbol: Symbol) -> str:
    return symbol.qualified.rpartition(".")[0]


async def _overview(run: Run, task: Task) -> Answer | None:
    readmes = [file for file in task.files if file.upper().partition(".")[0] == "README"]
    if task.paths or task.symbols or not readmes:
        return None
    opened, _ = await read.open_named(run, readmes[:1])
    if not opened:
        return None
    summary = await read.summary_of_opening(run, opened[0])
    central = (await run.call("codebase_map", limit=_CITED)).result.text
    return Answer(f"{summary}\nThe central files:\n{fenced(central)}", (readmes[0],))


async def _history(run: Run, task: Task) -> Answer | None:
    if task.symbols:
        return None
    only = "".join(f" -- {shlex.quote(path)}" for path in task.paths[:1])
    commands = {
        "Not committed": f"git status --short{only}",
        "Latest commits": f"git log -n 10 --date=short --format='%h %ad %s'{only}",
    }
    outcomes = {title: await run.call("shell", command=line) for title, line in commands.items()}
    if failed := next((outcome for outcome in outcomes.values() if not outcome.ok), None):
        return grounding.not_found(f"git gives no history here.\n{fenced(failed.result.text)}")
    sections = [
        f"{title}:\n{fenced(details.output)}" if details.output.strip() else f"{title}: nothing."
        for title, outcome in outcomes.items()
        if isinstance(details := outcome.result.details, Completed)
    ]
    return Answer("\n".join(sections), ("git",))


def _listed(title: str, entries: Sequence[str], total: int) -> str:
    shown = entries[:_SHOWN_ENTRIES]
    more = f"\n({total - len(shown):,} more)" * (total > len(shown))
    return f"{title}: {total:,}\n" + fenced("\n".join(shown)) + more


_SURVEYS: dict[str, _Survey] = {
    _LINES: _lines,
    _FILES: _files,
    _OUTLINE: _outline,
    _OVERVIEW: _overview,
    _HISTORY: _history,
}
