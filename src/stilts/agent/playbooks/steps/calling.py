"""Choosing among tools that no playbook knows, and filling in the arguments of one."""

import json
import re
from collections.abc import Mapping
from typing import Any

from stilts.agent.narrow import Question, choose, combined, fill
from stilts.agent.playbooks.steps import literals, locating
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.terms import match, rank
from stilts.tools.extensions.text import one_line
from stilts.tools.tool import Tool

_COMPOUND = re.compile(r"\b[^\W_]+(?:[_-]+[^\W_]+)+")
_SHORTLIST = 4
_DESCRIPTION_CHARS = 120
_SHOWN_CHARS = 600
_ARGUMENT_TOKENS = 300
_LIKELY = 0.35
_LIKELY_IF_NAMED = 0.15

_SHARES = "share_price: The latest price of a share."
_SMS = "sms__send: Send a text message."
_MUSIC = "music__play: Play a song."
# Offered a menu that includes "none of these", a small model goes by the order of its lines.
_FITS = Question(
    "Say whether calling the tool does what the message asks."
    " A message about the user's code or files, or about general knowledge, needs no tool.",
    [
        (f"Tool {offer}\nMessage: {text}", f"Call it: {verdict}")
        for offer, text, verdict in (
            (_SHARES, "how is AAPL doing today?", "yes"),
            (_SMS, "Which function sends the text messages?", "no"),
            (_MUSIC, "Who wrote the song Imagine?", "no"),
            (_MUSIC, "put on some jazz", "yes"),
            ("lamp_on: Switch a lamp on.", "Make switch_lamp() in hub.py return a bool", "no"),
            (
                "flights__book: Book a seat on a flight.",
                "How many flights in trips.xlsx were late?",
                "no",
            ),
            (_SMS, "text 555-0134 that dinner is ready", "yes"),
            (_SHARES, "where is the price rounded here", "no"),
            ("flights__status: Say whether a flight is on time.", "Is BA249 delayed?", "yes"),
        )
    ],
    opening="Call it:",
)
_ARGUMENTS = Question(
    "Write the arguments of the tool as JSON. Copy the values from the message.",
    [
        (
            "sms__send: Send a text message.\nto (string): a phone number\nbody (string)\n"
            "urgent (boolean, optional)\nMessage: text 555-0134 that dinner is ready",
            '{"to": "555-0134", "body": "dinner is ready"}',
        ),
        (
            "share_history: Past prices of a share.\nsymbol (string)\ndays (integer, optional)\n"
            "market (nyse|lse, optional)\nMessage: How did IBM do in the last 30 days?",
            '{"symbol": "IBM", "days": 30}',
        ),
    ],
)


async def pick(run: Run, text: str, offers: Mapping[str, str]) -> str | None:
    """From names and descriptions. None if the request is one for the usual playbooks."""
    # One that is named is most likely meant, though the user's code may have the same name.
    written = set(_COMPOUND.findall(text))
    named = [name for name in offers if written & {name, name.rpartition("__")[2]}]
    if not (scores := dict.fromkeys(named[:_SHORTLIST], 1.0) or _nearest(text, offers)):
        return None
    text = text[:_SHOWN_CHARS]
    about = {name: one_line(offers[name], _DESCRIPTION_CHARS) for name in scores}
    odds = await locating.odds_among(run, text, about, _DESCRIPTION_CHARS)
    best = next(iter(combined({name: (scores[name], chance) for name, chance in odds.items()})))
    asked = _FITS.about(f"Tool {best}: {about[best]}\nMessage: {text}")
    fits = await choose(run, asked, ["no", "yes"])
    return best if fits["yes"] > (_LIKELY_IF_NAMED if named else _LIKELY) else None


def _nearest(text: str, offers: Mapping[str, str]) -> dict[str, float]:
    """Those that share the most words with the request, or all if they are few and none does."""
    names = list(offers)
    ranked = rank(text, [f"{name} {about}" for name, about in offers.items()])[:_SHORTLIST]
    scores = {names[position]: score / ranked[0][1] for position, score, _ in ranked}
    return scores or dict.fromkeys(names if len(names) <= _SHORTLIST else (), 1.0)


async def arguments_for(run: Run, text: str, tool: Tool) -> dict[str, Any]:
    """They pass the tool's own validation, and hold no option or figure that was not given."""
    schema, problem = tool.spec.parameters, "The reply was not JSON."
    if not schema["properties"]:
        return {}
    required = schema.get("required", ())
    fields = [_field(name, each, name in required) for name, each in schema["properties"].items()]
    lines = [f"{tool.name}: {tool.spec.description}", *fields, f"Message: {text}"]
    asked = _ARGUMENTS.about("\n".join(lines))
    for retry in (False, True):
        filled = await fill(run, asked, schema, max_tokens=_ARGUMENT_TOKENS, retry=retry)
        if filled is None:
            continue
        arguments = {
            name: value
            for name, value in filled.items()
            if name in schema["properties"] and (name in required or _is_said(name, value, text))
        }
        try:
            tool.arguments.validate(arguments)
            _refuse_invented_figures(arguments, schema, text)
        except ToolError as error:
            problem = str(error)
        else:
            return arguments
    raise ToolError(
        f"The model could not fill in {tool.name}. {problem}"
        f" Give the values in the request, or call it yourself: /tool {tool.name} JSON"
    )


def guessed(arguments: Mapping[str, Any], text: str) -> list[str]:
    """The names of the texts that have nothing in common with the request."""
    return [
        name
        for name, value in arguments.items()
        if isinstance(value, str) and value.lower() not in text.lower() and not match(value, text)
    ]


def _refuse_invented_figures(
    arguments: Mapping[str, Any], schema: Mapping[str, Any], text: str
) -> None:
    """Asked to close "the issue", a small model picks a number."""
    for name, value in arguments.items():
        is_free = "enum" not in schema["properties"][name]
        if is_free and literals.invents_figures(str(value).removesuffix(".0"), text):
            raise ToolError(f"It made up {name}: {one_line(value, 60)}.")


def _field(name: str, schema: Mapping[str, Any], is_required: bool) -> str:
    kind = "|".join(map(str, schema["enum"])) if "enum" in schema else schema.get("type", "any")
    described = f": {schema['description']}" if "description" in schema else ""
    return f"{name} ({kind}{', optional' * (not is_required)}){described}"


def _is_said(name: str, value: object, text: str) -> bool:
    """A small model fills in every option, whether or not it was given."""
    match value:
        case bool():
            return match(name, text) > 0
        case int() | float():
            return set(literals.numbers(json.dumps(value))) <= set(literals.numbers(text))
        case str():
            is_copied = bool(value.strip()) and literals.has_word(text.lower(), value.lower())
            return is_copied or match(value, text) > 0.5
        case list():
            return bool(value) and all(_is_said(name, each, text) for each in value)
        case dict():
            return any(_is_said(key, each, text) for key, each in value.items())
    return False
