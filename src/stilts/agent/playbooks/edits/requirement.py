"""Changing the version of a Python package that the project requires."""

import re

from stilts.agent.executor import Outcome
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.errors import ToolError

_LISTS = re.compile(r"(^|/)(pyproject\.toml|setup\.(py|cfg)|requirements[\w/.-]*\.(txt|in))$")
_BOUND = re.compile(
    r"""(?:^\s*|["'])(?P<name>[A-Za-z][\w.-]*)(?:\[[\w, -]*\])? *[>=~]= *(?P<version>\d[\w.]*)""",
    re.MULTILINE,
)
# Other words in between mean another figure, as in "give requests a timeout of 2.5".
_THEN_A_VERSION = (
    r"(?:[ `'>=~]|version|requirement|dependency|minimum|floor|pin|up|to|at least|from [\d.]+"
    r"|in \S+\.\w+)+v?(?P<version>\d+(?:\.\d+)*)(?=\W*$| (?:or|in|and up|instead)\b)"
)


async def set_requirement(run: Run, task: Task) -> Outcome | None:
    """None unless it names one package that has a lowest or exact version, and gives another."""
    paths = [path for path in task.paths or task.files if _LISTS.search(path)]
    if task.symbols or "<" in task.text or not literals.figures(task.text):
        return None
    sources = [Source.load(run, path) for path in paths]
    bounds = [found for source in sources for found in _BOUND.finditer(source.text)]
    named = [b for b in bounds if literals.has_word(task.text.lower(), b["name"].lower())]
    if len(names := {found["name"].lower() for found in named}) != 1:
        return None
    stated = re.search(rf"(?<!\w){re.escape(next(iter(names)))}{_THEN_A_VERSION}", task.text, re.I)
    if not stated:
        return None
    version = stated["version"]

    def raised(found: re.Match[str]) -> str:
        is_meant = found["name"].lower() in names
        return found[0].removesuffix(found["version"]) + version if is_meant else found[0]

    edits = [Edit(s, Source(s.path, _BOUND.sub(raised, s.text))) for s in sources]
    if not (edits := [edit for edit in edits if edit.after != edit.before]):
        raise ToolError(f"{names.pop()} is required at {version} already.")
    return await apply(run, *edits)
