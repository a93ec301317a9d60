"""`stilts doctor` and `stilts assure`."""

import json
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stilts.frontends.cli.options import directory_option, json_option, model_option, url_option
from stilts.frontends.cli.terminal import Status, plain

if TYPE_CHECKING:
    from stilts.app.doctor import Finding

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command()
@model_option
@url_option
@json_option
@directory_option
def doctor(as_json: bool, directory: Path | None, **flags: str | None) -> None:
    """Check the configuration, disk, model, server, sandbox, extras and GPU."""
    from stilts.app.doctor import examine

    _report(lambda status: examine(directory or Path.cwd(), flags, status.show), as_json)


@click.command()
@json_option
def assure(as_json: bool) -> None:
    """Check the harness's own guarantees, in seconds and with no model."""
    from stilts.app.assure import assure

    _report(lambda _status: assure(), as_json)


def _report(check: Callable[[Status], AsyncIterator["Finding"]], as_json: bool) -> None:
    import asyncio

    async def collect(status: Status) -> list["Finding"]:
        return [finding async for finding in check(status)]

    with Status() as status:
        findings = asyncio.run(collect(status))
    if as_json:
        click.echo(json.dumps([vars(finding) for finding in findings]))
    else:
        width = max(len(finding.subject) for finding in findings) + 1
        for finding in findings:
            level = click.style(f"{finding.level:4}", fg=_COLOURS[finding.level])
            click.echo(f"{level}  {finding.subject:{width}} {plain(finding.detail)}")
    sys.exit(any(finding.level == "fail" for finding in findings))
