"""`stilts sessions`: what can be resumed."""

import json
import sys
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
        found = store.recent(limit=min(limit, sys.maxsize))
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


@sessions.command()
@click.argument("wanted", metavar="ID")
@json_option
def export(wanted: str, as_json: bool) -> None:
    """Print a session with its calls and their results, as Markdown."""
    from stilts.app.chats.export import as_markdown
    from stilts.app.chats.turns import spans
    from stilts.app.home import home
    from stilts.store.sessions import Store

    with Store(home()) as store:
        session = store.find(wanted)
        title, turns = store.title(session), [span.turn() for span in spans(store.read(session))]
    if as_json:
        rows = [turn.model_dump(by_alias=True, exclude_defaults=True) for turn in turns]
        click.echo(json.dumps(vars(session) | {"title": title, "turns": rows}))
    else:
        click.echo(plain(as_markdown(title, turns)), nl=False)


@sessions.command()
@click.argument("wanted", metavar="ID...", nargs=-1, required=True)
def delete(wanted: tuple[str, ...]) -> None:
    """Delete sessions for good, with their attachments and caches."""
    from stilts.app.erasing import erase
    from stilts.app.home import home
    from stilts.store.sessions import Store

    with Store(home()) as store:
        for session in dict.fromkeys([store.find(each) for each in wanted]):
            erase(store, session, home())
            click.echo(f"Deleted {session.id}.")


@sessions.command()
@click.option("--days", type=click.IntRange(0), required=True, help="Unused for this long.")
@click.option("--yes", is_flag=True, help="Delete them. Without it, they are only counted.")
def prune(days: int, yes: bool) -> None:
    """Delete old sessions, but for those that are pinned or open."""
    from stilts.app.erasing import erase
    from stilts.app.home import home
    from stilts.core.errors import StiltsError
    from stilts.store.sessions import Store

    with Store(home()) as store:
        unused = [each for each in store.recent() if (time.time() - each.updated) / 86_400 > days]
        old, deleted = [each for each in unused if not store.is_pinned(each)], 0
        for session in old if yes else ():
            try:
                erase(store, session, home())
                deleted += 1
            except StiltsError as error:
                click.echo(plain(str(error)), err=True)
    click.echo(f"Deleted {deleted:,}." if yes else f"--yes would delete {len(old):,}.")
