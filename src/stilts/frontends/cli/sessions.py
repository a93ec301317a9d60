"""`stilts sessions`: what can be resumed."""

import json
import time

import click

from stilts.frontends.cli.options import json_option
from stilts.frontends.cli.terminal import plain


@click.group(invoke_without_command=True)
@click.option("--limit", type=click.IntRange(1), default=50, help="How many, newest first.")
@json_option
@click.pass_context
def sessions(context: click.Context, limit: int, as_json: bool) -> None:
    """List sessions. Go on with one by `stilts ask --resume-id ID`."""
    if context.invoked_subcommand:
        return
    from stilts.app.home import home
    from stilts.store.sessions import TITLE_CHARS, Store

    with Store(home()) as store:
        found = store.recent(limit=limit)
        if as_json:
            click.echo(json.dumps([vars(s) | {"prompt": store.first_prompt(s)} for s in found]))
            return
        for each in found:
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.updated))
            click.echo(
                plain(f"{each.id}  {when}  {store.title(each):{TITLE_CHARS}}  {each.workspace}")
            )
    if not found:
        click.echo('No sessions yet. Start one with: stilts ask "..."', err=True)


@sessions.command()
@click.argument("wanted", metavar="ID")
@json_option
def show(wanted: str, as_json: bool) -> None:
    """Print a session's conversation."""
    from stilts.app.home import home
    from stilts.core.events import wire_messages
    from stilts.store.sessions import Store

    with Store(home()) as store:
        messages = store.read(store.find(wanted)).transcript
    if as_json:
        click.echo(json.dumps(wire_messages(messages)))
        return
    for message in messages:
        click.secho("stilts:" if message.from_harness else f"{message.role}:", bold=True)
        calls = [f"> {call.name} {json.dumps(call.arguments)}" for call in message.calls]
        click.echo(plain("\n".join(filter(None, [message.text, *calls]))) + "\n")
