"""`stilts doctor`."""

import json
import sys
from pathlib import Path

import click

from stilts.frontends.cli.options import directory_option, json_option, model_option, url_option
from stilts.frontends.cli.terminal import Status, plain

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command()
@model_option
@url_option
@json_option
@directory_option
def doctor(as_json: bool, directory: Path | None, **flags: str | None) -> None:
    """Check the configuration, disk, model, server and sandbox."""
    import asyncio

    from stilts.app.doctor import Finding, examine

    async def collect(status: Status) -> list[Finding]:
        return [each async for each in examine(directory or Path.cwd(), flags, status.show)]

    with Status() as status:
        findings = asyncio.run(collect(status))
    if as_json:
        click.echo(json.dumps([vars(finding) for finding in findings]))
    else:
        for finding in findings:
            level = click.style(f"{finding.level:4}", fg=_COLOURS[finding.level])
            click.echo(f"{level}  {finding.subject:8} {plain(finding.detail)}")
    sys.exit(any(finding.level == "fail" for finding in findings))
