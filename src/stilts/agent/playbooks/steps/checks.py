"""Finding the command that shows whether a project works, and running it."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from stilts.agent.executor import Outcome
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.errors import StiltsError
from stilts.knowledge.standing import is_test
from stilts.safety.process import Completed

_PYTEST = "python -m pytest -q -p no:cacheprovider"
_RUNNERS = {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "sh"}
_BY_MANIFEST = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "pom.xml": "mvn test"}
_SCRIPT = re.compile(r"\b(?:python3?|node|sh|bash) +(?:-m +[\w.]+|[\w./-]+\.\w+)")
_ARGUMENT = re.compile(r" +(-{1,2}\w[\w=-]*|discover|[\w.-]*[/_.:][\w./:-]*[\w/]|\./\.\.\.)(?!\w)")
_VERDICT = re.compile(r"Error\b|Exception\b|\berror\b|FAIL|[Ff]ailed|[Aa]ssert|panic|[Ee]xpected")
_UNAVAILABLE = re.compile(
    r"No module named '?pytest|^make.* Error 127$|^Ran 0 tests|^no tests ran", re.M
)


class DeniedError(StiltsError):
    """The user would not have a command run or an edit made."""


@dataclass(frozen=True)
class Check:
    command: str
    code: str = ""
    """Python to run, which `command` then only describes."""

    async def run(self, run: Run, timeout: float | None = None) -> "Result":
        limit = {"timeout": timeout} if timeout else {}
        prefixes = run.executor.context.sandbox.settings.verify_prefixes
        if self.code:
            outcome = await run.call("run_python", code=self.code, **limit)
        else:
            tool = "verify" if self.command.startswith(prefixes) else "run_shell"
            outcome = await run.call(tool, command=self.command, **limit)
        return Result(allowed(outcome))


@dataclass(frozen=True)
class Result:
    outcome: Outcome

    @property
    def passed(self) -> bool:
        return self.outcome.ok

    @property
    def output(self) -> str:
        details = self.outcome.result.details
        return details.output if isinstance(details, Completed) else self.outcome.result.text

    @property
    def could_run(self) -> bool:
        details = self.outcome.result.details
        started = isinstance(details, Completed) and details.exit_code != 127
        return started and not _UNAVAILABLE.search(self.output)

    @property
    def complaints(self) -> list[str]:
        """The lines that say what went wrong."""
        lines = [line.strip()[:200] for line in self.outcome.result.text.split("\n")]
        return [line for line in lines if _VERDICT.search(line)] or lines[-2:]

    @property
    def gist(self) -> str:
        errors = [line for line in self.complaints if re.match(r"(E +)?[\w.]*Error\b", line)]
        claims = [line for line in self.complaints if re.match(r"E +assert\b", line)]
        plain = [line for line in self.complaints if not line.startswith(("==", "__"))]
        return (errors or claims or plain or self.complaints)[0]


def allowed(outcome: Outcome) -> Outcome:
    if outcome.status == "denied":
        raise DeniedError(f"{outcome.call.name} was not allowed, so the work is not finished.")
    if outcome.status == "disabled":
        raise DeniedError(outcome.result.text)
    return outcome


def named_command(run: Run, task: Task) -> Check | None:
    """A test or a script that the request spells out as a command."""
    prefixes = sorted(run.executor.context.sandbox.settings.verify_prefixes, key=len, reverse=True)
    known = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, prefixes))})(?![\w-])")
    for quoted in literals.quotations(task.text):
        if known.match(quoted) or _SCRIPT.match(quoted):
            return Check(quoted)
    if not (found := known.search(task.text) or _SCRIPT.search(task.text)):
        return None
    end = found.end()
    while argument := _ARGUMENT.match(task.text, end):
        end = argument.end()
    return Check(task.text[found.start() : end])


def named_scripts(run: Run, task: Task) -> list[Check]:
    """How to run the test files that the request names, or else the programs."""
    tests = [path for path in task.paths if is_test(path)]
    if python_tests := [path for path in tests if path.endswith(".py")]:
        return _python_checks(run, python_tests, shlex.join(python_tests))
    return [
        Check(f"{runner} {shlex.quote(path)}")
        for path in tests or task.paths[:1]
        if (runner := _RUNNERS.get(PurePosixPath(path).suffix))
    ]


def one_test(source: Source, name: str) -> list[Check]:
    """How to run a Python test, given its qualified name."""
    node = shlex.quote("::".join([source.path, *name.split(".")]))
    by_unittest = Check(f"python -m unittest {shlex.quote(source.path)} -k {name}")
    is_a_case = "." in name and "TestCase" in source.text
    return [*[by_unittest] * is_a_case, Check(f"{_PYTEST} {node}")]


def project_checks(run: Run, files: Sequence[str]) -> list[Check]:
    """The project's own tests, in the ways that they may be run, the likeliest first."""
    checks = []
    if "Makefile" in files:
        target = re.search(r"^(test|check) *:", Source.load(run, "Makefile").text, re.MULTILINE)
        checks += [Check(f"make {target[1]}")] if target else []
    if "package.json" in files and _has_test_script(Source.load(run, "package.json").text):
        checks.append(Check("npm test"))
    checks += [Check(command) for name, command in _BY_MANIFEST.items() if name in files]
    tests = [path for path in files if is_test(path)]
    # Within a package, test.py is more often a library's help for testing.
    if python_tests := [
        p for p in tests if re.search(r"^tests?\.py$|(^|/)test[^/]+\.py$|_test\.py$", p)
    ]:
        folder = PurePosixPath(min(python_tests, key=len)).parent.as_posix()
        checks += _python_checks(run, python_tests, "", folder)
    if any(path.endswith((".js", ".mjs", ".cjs")) for path in tests):
        checks.append(Check("node --test"))
    return checks


def imports(sources: Sequence[Source], files: Sequence[str]) -> list[Check]:
    """Importing the modules of packages. A script would do its work if it were imported."""
    modules = [
        module_name(source.path)
        for source in sources
        if source.language == "python"
        and not source.path.endswith("__main__.py")
        and PurePosixPath(source.path).with_name("__init__.py").as_posix() in files
    ]
    code = f"import {', '.join(modules)}"
    return [Check(code, code)] if modules else []


def module_name(path: str) -> str:
    parts = PurePosixPath(path).with_suffix("").parts
    return ".".join(parts[parts[0] == "src" :]).removesuffix(".__init__")


async def first_that_runs(run: Run, checks: Sequence[Check]) -> tuple[Check, Result] | None:
    for check in checks:
        if (result := await check.run(run)).could_run:
            return check, result
    return None


def _python_checks(run: Run, tests: Sequence[str], chosen: str, folder: str = ".") -> list[Check]:
    pytest = Check(f"{_PYTEST} {chosen}".strip())
    discover = f"discover -s {shlex.quote(folder)}" if folder != "." else ""
    unittest = Check(f"python -m unittest {chosen or discover}".strip())
    texts = [Source.load(run, path).text for path in tests[:5]]
    if all("TestCase" in text for text in texts):
        return [unittest, pytest]
    is_script = len(tests) == 1 and "def test" not in texts[0]
    return [Check(f"python {shlex.quote(tests[0])}")] if is_script else [pytest]


def _has_test_script(manifest: str) -> bool:
    try:
        return "no test specified" not in json.loads(manifest)["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return False
