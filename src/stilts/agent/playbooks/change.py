"""Making a change: pick the kind of edit, make it, and keep it only if nothing breaks."""

from collections.abc import Awaitable, Callable

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks.edits.addition import add_definition, create_file
from stilts.agent.playbooks.edits.line import add_line
from stilts.agent.playbooks.edits.removal import remove
from stilts.agent.playbooks.edits.rename import rename
from stilts.agent.playbooks.edits.rewrite import rewrite
from stilts.agent.playbooks.edits.value import set_value
from stilts.agent.playbooks.steps import checks, report
from stilts.agent.playbooks.steps.source import Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run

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
            ("Give the Order struct a currency field", "modify_code"),
        )
    ],
    opening="Tool:",
)
_WORTH_A_TRY = 0.12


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
    """The kinds of edit to try, in order. What the request names rules some out."""
    if not task.files or (task.missing_paths and not task.paths and not task.symbols):
        return ["create_file"] if task.missing_paths or not task.files else []
    odds = await choose(run, _KIND.about(task.text), list(_EDITS))
    if task.missing_paths:
        return ["rename" if odds["rename"] > odds["create_file"] else "create_file"]
    if task.paths:
        del odds["create_file"]
    likeliest, *others = odds
    # Removing or renaming is never a second guess.
    others = [k for k in others if odds[k] >= _WORTH_A_TRY and k not in ("delete", "rename")]
    return list(dict.fromkeys([likeliest, *others, "modify_code"]))


async def _verified(run: Run, task: Task) -> Answer:
    """Run the project's tests. If they fail, see whether they did so before the change too."""
    turn, summary = run.executor.turn, report.changes(run)
    edited = [
        Source.load(run, path) for path in turn.changed if path in task.files and _exists(run, path)
    ]
    tests = checks.project_checks(run, task.files) if run.settings.uses("verify") else []
    try:
        tried = (
            await checks.first_that_runs(run, tests) if any(s.language for s in edited) else None
        )
    except checks.DeniedError:
        tried = None
    if tried is None:
        return Answer(f"{summary}\nNo tests were run on it.")
    check, result = tried
    if result.passed:
        return Answer(f"{summary}\n`{check.command}` still passes.")
    if set(turn.changed) - {source.path for source in edited}:
        return Answer(f"{summary}\n`{check.command}` fails: {result.gist}")
    turn.rollback()
    before = await check.run(run)
    if before.passed or len(result.complaints) > len(before.complaints):
        return Answer.failure(f"The change made `{check.command}` fail: {result.gist}.", summary)
    checks.allowed(await apply(run, *(Edit(Source.load(run, s.path), s) for s in edited)))
    return Answer(f"{summary}\n`{check.command}` fails, as it did before: {before.gist}")


def _exists(run: Run, path: str) -> bool:
    return run.executor.context.workspace.resolve(path).is_file()
