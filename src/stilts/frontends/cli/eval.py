"""`stilts eval`: score a model on a file of tasks."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from stilts.frontends.cli.options import json_option, session_options
from stilts.frontends.cli.terminal import Status, plain

if TYPE_CHECKING:
    from stilts.app.evaluation.results import Attempt, Summary
    from stilts.app.evaluation.runner import Runner
    from stilts.app.evaluation.tasks import Task

_FAULT_CHARS = 90
_FOR_TASKS = {
    "model",
    "url",
    "guidance",
    "approve",
    "system",
    "think",
    "context_window",
    "no_tools",
}


def _model_options() -> list[click.Parameter]:
    options = session_options(click.Command(None)).params
    return [option for option in reversed(options) if option.name in _FOR_TASKS]


@click.command(params=_model_options())
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--only", default="", metavar="REGEX", help="Run the tasks whose id matches.")
@click.option(
    "--repeats", default=1, type=click.IntRange(min=1), metavar="N", help="Attempts at each task."
)
@click.option(
    "--limit",
    default=180,
    type=click.IntRange(min=1),
    metavar="SECONDS",
    show_default=True,
    help="Time for each attempt.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Attempts at once. The default is as many as the server offers.",
)
@click.option("--without", multiple=True, metavar="AID", help="Turn an aid off. Repeatable.")
@click.option(
    "--log",
    type=click.File("a", encoding="utf-8", lazy=False),
    metavar="FILE",
    help="Append a JSON line for each attempt.",
)
@click.option("--check", is_flag=True, help="Check the tasks themselves, with no model.")
@json_option
def eval(
    file: Path | None,
    only: str,
    repeats: int,
    limit: int,
    jobs: int | None,
    without: tuple[str, ...],
    log: TextIO | None,
    check: bool,
    as_json: bool,
    no_tools: bool,
    **flags: Any,
) -> None:
    """Score a model on the tasks in FILE, or on the starter set.

    A task file holds Python code, which is run: read it first. Exit status: 0 whatever the
    score, 1 if --check finds a flawed task, 2 usage.
    """
    import asyncio

    from stilts.app.evaluation.runner import Runner
    from stilts.app.evaluation.stage import gather_materials
    from stilts.app.evaluation.tasks import STARTER, load_tasks

    tasks = load_tasks(file or STARTER, only)
    runner = Runner(flags, limit=limit, without=without, no_tools=no_tools)
    with Status() as status:
        gather_materials(tasks, status.show)
        report = _Report(status, log, as_json, check, width=max(len(task.id) for task in tasks))
        summary = asyncio.run(_run(runner, tasks * repeats, jobs, report))
    sys.exit(1 if check and summary.score.passed < summary.score.attempts else 0)


async def _run(
    runner: "Runner", tasks: list["Task"], jobs: int | None, report: "_Report"
) -> "Summary":
    import asyncio

    from stilts.app.evaluation.results import Summary

    model = "" if report.checking else await runner.load_model(report.status.show)
    waiting, attempts = enumerate(tasks, 1), []

    async def work(lane: int) -> None:
        for number, task in waiting:
            if report.status.on_terminal:
                report.status.passing(f"{task.id} ({number} of {len(tasks)})")
            attempt = await (runner.check(task) if report.checking else runner.attempt(task, lane))
            attempts.append(attempt)
            report.attempt(attempt)

    # If one fails, the end of the event loop cancels the others.
    await asyncio.gather(*map(work, range(jobs or runner.parallel)))
    summary = Summary.of(model, attempts)
    report.summary(summary)
    return summary


@dataclass(frozen=True)
class _Report:
    status: Status
    log: TextIO | None
    as_json: bool
    checking: bool
    width: int

    def attempt(self, attempt: "Attempt") -> None:
        if self.log:
            print(json.dumps(asdict(attempt)), file=self.log, flush=True)
        verdict = (
            click.style("FAIL", fg="red") if attempt.fault else click.style("ok  ", fg="green")
        )
        seconds = "" if self.checking else f"{attempt.seconds:6.1f} s"
        errors = [notice for notice in attempt.notices if notice.startswith("Error: ")]
        why = " ".join([attempt.fault, *errors[-1:]]) if attempt.fault else ""
        why = " ".join(why.split())[: None if self.checking else _FAULT_CHARS]
        line = plain(f"{attempt.id:{self.width}} {seconds}  {why}")
        self.status.clear()
        click.echo(f"{verdict} {line}".rstrip(), err=self.as_json)

    def summary(self, summary: "Summary") -> None:
        if self.as_json:
            click.echo(json.dumps(asdict(summary)))
            return
        kinds = ", ".join(f"{kind} {score}" for kind, score in summary.kinds.items())
        rows = {"Passed": f"{summary.score} ({kinds})"}
        if not self.checking:
            tokens = summary.tokens
            rows |= {
                "False claims": _counted(summary.false_claims),
                "Falsely checked": _counted(summary.falsely_checked),
                "Tokens": f"{tokens.prompt:,} prompt ({tokens.cached:,} cached),"
                f" {tokens.output:,} output",
                "Time": f"median {summary.median_seconds} s, total {summary.total_seconds:,} s",
                "Model": summary.model,
            }
        click.echo()
        for label, value in rows.items():
            click.echo(plain(f"{label:16}{value}"))


def _counted(ids: list[str]) -> str:
    return f"{len(ids)} ({', '.join(dict.fromkeys(ids))})" if ids else "0"
