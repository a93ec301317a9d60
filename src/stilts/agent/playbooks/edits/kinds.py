"""What kind of edit a request wants: the model's odds, weighed by what the request names."""

import re
from typing import Literal, cast, get_args

from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks.edits.changelog import changelog_of, is_destination
from stilts.agent.playbooks.edits.places import places
from stilts.agent.playbooks.steps import bindings, literals
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.terms import match
from stilts.workspace.syntax import language_of

Kind = Literal["value", "behavior", "function", "line", "file", "rename", "removal"]

_KIND = Question(
    "Say what each request is about: value, behavior, function, line, file, rename or removal.",
    [
        (f'Request: "{request}"', f"Kind of change: {kind}")
        for request, kind in (
            ("Pages are too short, let's show 40 rows.", "value"),
            ("export() should skip empty rows", "behavior"),
            ("We need an area() on Circle", "function"),
            ("load_user is a bad name, use fetch_user", "rename"),
            ("mention offline search in the feature list", "line"),
            ("Write a script that zips the data folder", "file"),
            ("Have save throw an error if the path is empty", "behavior"),
            ("get rid of the unused old_login", "removal"),
            ("Make render use 'dark' as its theme unless another is given", "value"),
            ("add a helper slug(title) to text.js", "function"),
            ("Give the Order struct a currency field", "behavior"),
            ("Rename Tmp to Draft in all files.", "rename"),
            ("turn off debug in config.yml", "value"),
        )
    ],
    opening="Kind of change:",
)
_WORTH_A_TRY = 0.25


async def kinds_to_try(run: Run, task: Task) -> list[Kind]:
    if not task.files and not task.missing_paths:
        return ["file"]
    asked = _KIND.about(f'Request: "{task.text}"')
    odds = cast(dict[Kind, float], await choose(run, asked, get_args(Kind)))
    adds = odds["line"] + odds["function"] > _WORTH_A_TRY or is_destination(task.text)
    if adds and changelog_of(task) and not task.paths and odds["removal"] < 0.5:
        return ["line"]
    if task.missing_paths and (kind := _for_a_new_path(task, odds)):
        return [kind]
    is_signed = any(_is_declared(name, task.text) for name in task.unknown_names)
    paths = task.paths or [place.path for place in await places(run, task)][:1] or task.files
    is_code = [bool(language_of(path)) for path in paths]
    if not any(is_code) and not is_signed:  # A config file has its behaviour in its values.
        odds["line"] += odds["function"]
        odds["value"] += odds["behavior"] / 2
    is_of_a_function = not task.unknown_names and any(s.kind in CALLABLE for s in task.symbols)
    weights: dict[Kind, float] = {
        "value": _weight_of_a_value(run, task),
        "function": 5 if is_signed else (0.1 if is_of_a_function else 0.3) * any(is_code),
        "behavior": 1 if any(is_code) else 0.3,
        "line": 0.2 if task.symbols or all(is_code) else 1 if any(is_code) else 2,
        "file": 0 if task.paths else 0.5,
        "removal": 1 if odds["removal"] > 0.5 else 0.2,
        "rename": 4 if _offers_a_name(run, task) and not is_signed else 0.7,
    }
    scores = {kind: odds[kind] * weights.get(kind, 1) for kind in odds}
    likeliest, *others = sorted(scores, key=lambda kind: -scores[kind])
    # Removing, renaming or making something new is never a second guess.
    harmless = ("value", "behavior", "line", *(["function"] * is_signed))
    second = [k for k in others if k in harmless and scores[k] >= _WORTH_A_TRY * scores[likeliest]]
    return list(dict.fromkeys([likeliest, *second, "behavior"]))


def _is_declared(name: str, text: str) -> bool:
    """Whether it is written with parameters, or said to be a function."""
    bare, kind = rf"`?{re.escape(name)}`?", "(?:method|function|helper)"
    stated = rf"\b(?:an?|new) (?:{bare} {kind}|{kind},? (?:called |named )?{bare})(?!\w)"
    return f"{name}(" in text or re.search(stated, text) is not None


def _for_a_new_path(task: Task, odds: dict[Kind, float]) -> Kind | None:
    """None if the path is only a value, or something to mention in a file that exists."""
    likeliest, path = next(iter(odds)), task.missing_paths[0]
    is_quoted = path in literals.quotations(task.text)
    if likeliest in ("value", "line") and (task.paths or (is_quoted and task.files)):
        return None
    if task.paths:
        return "rename" if odds["rename"] > odds["file"] else "file"
    if likeliest in ("removal", "rename"):
        raise ToolError(f"There is no file {path} in this folder.")
    return "file"


def _offers_a_name(run: Run, task: Task) -> bool:
    """Whether it holds a new name: one written as code, or with a capital within a sentence."""
    mentions = run.executor.context.index.mentions
    return bool(task.unknown_names) or not all(map(mentions, literals.proper_names(task.text)))


def _weight_of_a_value(run: Run, task: Task) -> float:
    """High if a definition that is named has a setting whose name or value the request gives."""
    given = literals.values(task.text)
    settings = [
        binding
        for symbol in task.symbols
        for binding in bindings.within(Source.load(run, symbol.path), symbol.start, symbol.end)
        if binding.is_declared
    ]
    if len(given) > 1 and any(given & literals.values(binding.value) for binding in settings):
        return 10
    if given and any(match(b.name, task.text) > 0.6 and len(b.name) > 2 for b in settings):
        return 4
    figures = [b for b in settings if b.value.isdigit() and match(b.name, task.text) >= 0.5]
    if figures and len(given) == 1 and all(map(str.isdigit, given)):
        return 4
    if task.symbols and not settings:
        return 0.2
    return 1.5 if given else 0.7
