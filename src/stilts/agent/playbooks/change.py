"""Making a change: pick the kind of edit, make it, and keep it only if nothing breaks."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks.edits.addition import add_definition, create_file
from stilts.agent.playbooks.edits.line import add_line
from stilts.agent.playbooks.edits.removal import remove
from stilts.agent.playbooks.edits.rename import rename
from stilts.agent.playbooks.edits.rewrite import rewrite
from stilts.agent.playbooks.edits.value import set_value
from stilts.agent.playbooks.steps import bindings, checks, literals, report
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.workspace.syntax import language_of

_EDITS: dict[str, Callable[[Run, Task], Awaitable[Outcome | None]]] = {
    "set_value": set_value,
    "modify_code": rewrite,
    "write_function": add_definition,
    "insert_line": add_line,
    "create_file": create_file,
    "rename": rename,
    "delete": remove,
}
_KIND = Question(
    """Pick the tool for each change.
set_value: give a setting, constant or default another value
modify_code: make existing code behave differently
write_function: add a new function or method
insert_line: add a line to a text or config file
create_file: make a new file
rename: give something another name
delete: remove something""",
    [
        (request, f"Tool: {tool}")
        for request, tool in (
            ("Pages are too short, let's show 40 rows.", "set_value"),
            ("export() should skip empty rows", "modify_code"),
            ("We need an area() on Circle", "write_function"),
            ("load_user is a bad name, use fetch_user", "rename"),
            ("mention offline search in the feature list", "insert_line"),
            ("Make the theme 'dark' unless another is given", "set_value"),
            ("Write a script that zips the data folder", "create_file"),
            ("Have save throw an error if the path is empty", "modify_code"),
            ("get rid of the unused old_login", "delete"),
            ("add a helper slug(title) to text.js", "write_function"),
            ("turn off debug in config.yml", "set_value"),
            ("rename the class Tmp to Draft", "rename"),
            ("Give the Order struct a currency field", "modify_code"),
        )
    ],
    opening="Tool:",
)
_WORTH_A_TRY = 0.25


async def change(run: Run, task: Task) -> Answer:
    problem = ""
    for kind in await _kinds(run, task):
        if outcome := await _EDITS[kind](run, task):
            if checks.allowed(outcome).ok:
                return await _verified(run, task)
            problem = f" {outcome.result.text}"
    return Answer.failure(
        f"I could not make this change.{problem} Name the file or function and what it should"
        " become, or use a larger model."
    )


async def _kinds(run: Run, task: Task) -> list[str]:
    """The kinds of edit to try, in order: the model's odds, weighed by what the request names."""
    if not task.files or (task.missing_paths and not task.paths):
        return ["create_file"]
    odds = await choose(run, _KIND.about(task.text), list(_EDITS))
    if task.missing_paths:
        return ["rename" if odds["rename"] > odds["create_file"] else "create_file"]
    new_names, gives_values = task.unknown_names, bool(literals.values(task.text))
    is_signed = any(f"{name}(" in task.text for name in new_names)
    in_code = any(map(language_of, task.paths or task.files))
    weights = {
        "set_value": 4 if _names_a_present_value(run, task) else 1.5 if gives_values else 0.7,
        "write_function": in_code * (2 if is_signed else 0.3),
        "modify_code": 1 if in_code else 0.3,
        "insert_line": 0.2
        if task.symbols or all(map(language_of, task.paths or task.files))
        else 1,
        "create_file": 0 if task.paths else 0.5,
        "rename": 3 if _offers_a_name(run, task) and not is_signed else 0.7,
    }
    scores = {kind: odds[kind] * weights.get(kind, 1) for kind in odds}
    likeliest, *others = sorted(scores, key=lambda kind: -scores[kind])
    close = [kind for kind in others if scores[kind] >= _WORTH_A_TRY * scores[likeliest]]
    # Removing, renaming or making a file is never a second guess.
    second = [kind for kind in close if kind not in ("delete", "rename", "create_file")]
    return list(dict.fromkeys([likeliest, *second, "modify_code"]))


def _offers_a_name(run: Run, task: Task) -> bool:
    """Whether it holds a new name: one written as code, or with a capital within a sentence."""
    index = run.executor.context.index
    proper = re.findall(r"(?<=[a-z] )[A-Z][a-z]+\b", literals.without_quotations(task.text))
    return bool(task.unknown_names) or not all(map(index.mentions, proper))


def _names_a_present_value(run: Run, task: Task) -> bool:
    """Whether it gives two values, of which one is set in a definition that it names."""
    given = literals.values(task.text)
    return len(given) > 1 and any(
        binding.is_declared and given & literals.values(binding.value)
        for symbol in task.symbols
        for binding in bindings.within(Source.load(run, symbol.path), symbol.start, symbol.end)
    )


async def _verified(run: Run, task: Task) -> Answer:
    """Run the project's tests. If they fail, see whether they did so before the change too."""
    turn, summary = run.executor.turn, report.changes(run)
    root = run.executor.context.workspace.root
    edited = [Source.load(run, path) for path in turn.changed if (root / path).is_file()]
    was_moved = len(edited) < len(turn.changed)
    tried = None
    if run.settings.uses("verify") and any(source.language for source in edited):
        options = checks.project_checks(run, task.files) + checks.imports(edited, task.files)
        with suppress(checks.DeniedError):
            tried = await checks.first_that_runs(run, options)
    if tried is None or (tried[0].code and tried[1].passed):
        return Answer(f"{summary}\nNo tests were run on it.")
    check, result = tried
    if result.passed:
        return Answer(f"{summary}\n`{check.command}` still passes.")
    turn.rollback()
    before = None if was_moved else await check.run(run)
    if before is None or before.passed or len(result.complaints) > len(before.complaints):
        return Answer.failure(f"With this change, `{check.command}` fails: {result.gist}.", summary)
    for source in edited:
        checks.allowed(await run.call("write_file", path=source.path, content=source.text))
    return Answer(f"{summary}\n`{check.command}` fails, as it did before: {before.gist}")
