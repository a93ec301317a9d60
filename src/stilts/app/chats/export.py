"""A chat as a Markdown file."""

import json
import re
from collections.abc import Iterable, Iterator

from stilts.app.chats.turns import Block, Turn
from stilts.core.markdown import fenced


def as_markdown(title: str, turns: Iterable[Turn]) -> str:
    parts = [f"# {title or 'Chat'}", *(part for turn in turns for part in _turn(turn))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _turn(turn: Turn) -> Iterator[str]:
    yield from ("## You", turn.prompt, _listed("Attached", turn.attachments), "## Stilts")
    yield from map(_block, turn.blocks)
    yield _listed("Sources", turn.sources)
    yield _listed("Changed", turn.changed)
    yield _listed("Checks", turn.checks)
    yield f"**Error:** {turn.error}" if turn.error else "*Stopped.*" * (turn.status == "canceled")


def _block(block: Block) -> str:
    match block.kind:
        case "thinking":
            return "\n".join(f"> {line}" for line in ["**Thinking**", "", *block.text.splitlines()])
        case "call":
            arguments = json.dumps(block.arguments, ensure_ascii=False, indent=2)
            name = " ".join(re.findall(r"[\w.-]+", block.tool))
            heading = f"**Call:** `{name}` ({block.status})"
            return "\n\n".join([heading, fenced(arguments, "json"), fenced(block.text, "text")])
        case "note":
            return f"*{block.text}*"
    return block.text


def _listed(label: str, items: tuple[str, ...]) -> str:
    return "\n".join([f"**{label}:**", "", *(f"- {item}" for item in items)]) if items else ""
