"""Reading a task file. docs/eval.md describes the format."""

import re
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from stilts.core.errors import ToolError, UsageError
from stilts.workspace.text import read_text
from stilts.workspace.toml import parse_toml

STARTER = Path(__file__).with_name("starter.toml")

_MAX_FILE_BYTES = 20_000_000


def _inside_workspace(name: str) -> str:
    path = PureWindowsPath(name)  # It knows both separators, and drives.
    if path.anchor or not path.parts or ".." in path.parts or "\0" in name:
        raise ValueError(f"{name!r} is not a path inside the workspace")
    return name


def _document_name(name: str) -> str:
    if not name.lower().endswith((".md", ".txt", ".pdf", ".docx")):
        raise ValueError("a document's name ends in .md, .txt, .pdf or .docx")
    return name


def _pinned(package: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*==\w[\w.!+-]*", package):
        raise ValueError(f"{package!r} is not a pinned package, such as 'click==8.1.7'")
    return package


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return pattern


Name = Annotated[str, AfterValidator(_inside_workspace)]
Package = Annotated[str, AfterValidator(_pinned)]
Text = Annotated[str, Field(pattern=r"\S")]
Replacement = tuple[Name, str, str]
"""A path, old text and new text. With no old text, the new text is appended."""


class Task(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    id: Text
    prompt: Text | None = None
    turns: list[Text] = []
    package: Package | None = None
    files_of: Text | None = None
    files: dict[Name, str] = {}
    documents: dict[Annotated[Name, AfterValidator(_document_name)], Package] = {}
    bug: list[Replacement] = []
    setup: str = ""
    check: Text | None = None
    answer: list[Annotated[str, AfterValidator(_compiles)]] = []
    solution: list[Replacement] | str | None = None
    compute: str = ""

    @property
    def kind(self) -> str:
        return self.id.partition("-")[0]

    @property
    def prompts(self) -> list[str]:
        return [self.prompt] if self.prompt else self.turns

    @model_validator(mode="after")
    def _can_be_run_and_scored(self) -> Self:
        if bool(self.prompt) == bool(self.turns):
            raise ValueError("give either prompt or turns")
        if [bool(self.check), bool(self.answer), self.kind == "absent"].count(True) != 1:
            raise ValueError("give one of check, answer, or an id that starts with 'absent-'")
        if self.solution is not None and isinstance(self.solution, str) == bool(self.check):
            raise ValueError("solution is a list of [path, old, new] with check, and else a text")
        return self


class TaskError(UsageError):
    def __init__(self, task: Task, key: str, problem: str) -> None:
        super().__init__(f"Task {task.id}: {key}: {problem}")


def load_tasks(path: Path, only: str = "") -> list[Task]:
    """The tasks whose ids match `only`. The whole file must be valid."""
    try:
        _compiles(only)
    except ValueError as error:
        raise UsageError(f"--only: {error}.") from None
    tasks = [_validate(table, number, path) for number, table in enumerate(_tables(path), 1)]
    repeated, count = Counter(task.id for task in tasks).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{path}: {count} tasks have the id {repeated}. Give each its own.")
    tasks = _with_shared_files(tasks)
    if chosen := [task for task in tasks if re.search(only, task.id)]:
        return chosen
    raise UsageError(f"No task id in {path} matches {only!r}. The first is {tasks[0].id}.")


def _with_shared_files(tasks: list[Task]) -> list[Task]:
    earlier: dict[str, Task] = {}
    for task in tasks:
        if task.files_of and task.files_of not in earlier:
            raise TaskError(task, "files_of", f"no task before it has the id {task.files_of}.")
        shared = earlier[task.files_of].files if task.files_of else {}
        earlier[task.id] = task.model_copy(update={"files": shared | task.files})
    return list(earlier.values())


def _tables(path: Path) -> list[dict[str, Any]]:
    try:
        document = parse_toml(read_text(path, _MAX_FILE_BYTES).text)
    except ToolError as error:
        raise UsageError(str(error)) from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    tables = document.pop("task", None)
    if document:
        raise UsageError(f"{path}: {next(iter(document))} is outside any [[task]].")
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise UsageError(f"{path} has no tasks. Start each with a line that reads [[task]].")
    return tables


def _validate(table: dict[str, Any], number: int, path: Path) -> Task:
    try:
        return Task.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key also shows up as a missing one.
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    key = "".join(f"{name}: " for name in problem["loc"][:1])
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        reason = f"unknown key. The keys are {', '.join(Task.model_fields)}"
    elif problem["type"] == "string_pattern_mismatch":
        reason = "it is empty"
    elif key in ("bug: ", "solution: ") and problem["type"] != "value_error":
        reason = "write replacements as [[path, old, new], ...]"
    elif key == "files: " and isinstance(problem["input"], dict):
        reason = 'put each path in quotes, as in files."main.py" = "..."'
    raise UsageError(f"{path}: task {table.get('id') or number}: {key}{reason}.")
