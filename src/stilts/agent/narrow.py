"""Small questions to the model, whose answers code can check.

Each uses what the server offers (a prefill, a constraint, token odds), and otherwise prompts,
validates and retries. The fixed text comes first, so that the server's cache holds it.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from stilts.agent.run import Run
from stilts.core.errors import ModelError
from stilts.core.messages import Message
from stilts.core.model import Reply, Request, Slot
from stilts.workspace.placeholders import new_placeholder

Option = TypeVar("Option")

FENCE = "```"

_CODE_BLOCK = re.compile(r"```[^\n]*\n(.*?)(?:\n```|\Z)", re.DOTALL)
_RETRY_TEMPERATURE = 0.7


class UndecidedError(ModelError):
    """The reply named none of the options."""


@dataclass(frozen=True)
class Question:
    instruction: str
    examples: Sequence[tuple[str, str]] = ()
    """With the instruction, they are cached on disk, so neither may hold the user's text."""
    text: str = ""
    opening: str = ""
    """How the reply begins. The model writes what follows."""

    def about(self, text: str, opening: str | None = None) -> "Question":
        return replace(self, text=text, opening=self.opening if opening is None else opening)


async def choose(
    run: Run, question: Question, options: Sequence[str], *, spaced: bool = True
) -> dict[str, float]:
    """The odds of each option, likeliest first. Without token odds, the chosen one has them all."""
    able = run.model.capabilities
    if len(options) == 1:
        return {options[0]: 1.0}
    if not (able.constraints and able.prefill):
        question = question.about(f"{question.text}\n\nReply with one of: {', '.join(options)}")
    # After an opening the space belongs to the option, as it does in the model's own tokens.
    choices = [" " * bool(question.opening and spaced) + option for option in options]
    request = replace(_request(run, question), choices=choices, odds=True, max_tokens=48)
    for temperature in (0, _RETRY_TEMPERATURE):
        reply = await run.generate(replace(request, temperature=temperature))
        if chosen := _first_named(_continuation(run, question, reply), options):
            return _odds(options, chosen, reply.odds)
    raise UndecidedError(f"The model would not choose among {', '.join(options)}.")


async def classify(
    run: Run, question: Question, kinds: Sequence[str], synonyms: Mapping[str, str]
) -> dict[str, float]:
    """As `choose`. A model's own words for a kind get odds that it would not give to ours."""
    odds = dict.fromkeys(kinds, 0.0)
    for word, chance in (await choose(run, question, [*kinds, *synonyms])).items():
        odds[synonyms.get(word, word)] += chance
    return {kind: odds[kind] for kind in sorted(odds, key=lambda kind: -odds[kind])}


def combined(rivals: Mapping[Option, tuple[float, float]]) -> dict[Option, float]:
    """Odds from each rival's search score, as a share of the best, and from the model's odds.

    Together they are right more often than either is alone.
    """
    weights = {rival: score**2 * (odds + 0.02) for rival, (score, odds) in rivals.items()}
    total = sum(weights.values()) or 1
    return {rival: weights[rival] / total for rival in sorted(weights, key=lambda r: -weights[r])}


async def write(
    run: Run,
    question: Question,
    *,
    max_tokens: int,
    stop: Sequence[str] = (),
    temperature: float = 0,
) -> str | None:
    """What follows the opening, up to a stop. None if the reply was cut off."""
    request = replace(_request(run, question), max_tokens=max_tokens, temperature=temperature)
    if run.model.capabilities.prefill:
        request = replace(request, stop=stop)
    else:
        request = replace(request, max_tokens=2 * max_tokens + len(question.opening))
    reply = await run.generate(request)
    text = _continuation(run, question, reply)
    ends = [text.index(mark) for mark in stop if mark in text]
    return None if reply.cut_off and not ends else text[: min(ends, default=len(text))]


async def write_code(
    run: Run, question: Question, language: str, *, max_tokens: int, temperature: float = 0
) -> str | None:
    """A block of code that starts with the question's opening, the opening included.

    None if it was cut off or has a placeholder. Callers drop a model's comments, and would
    drop with that one the code that it stands for.
    """
    code = await _code(run, question, language, max_tokens, temperature)
    return None if code and new_placeholder(question.text, code) else code


async def _code(
    run: Run, question: Question, language: str, max_tokens: int, temperature: float
) -> str | None:
    fenced = question.about(question.text, f"{FENCE}{language}\n{question.opening}")
    if run.model.capabilities.prefill:
        stop = [] if language == "md" else [f"\n{FENCE}"]  # Markdown holds fences of its own.
        rest = await write(run, fenced, max_tokens=max_tokens, stop=stop, temperature=temperature)
        if rest and not stop and rest.count(FENCE) % 2:
            rest = rest.rpartition(FENCE)[0].removesuffix("\n")
        return None if rest is None else question.opening + rest
    request = replace(_request(run, fenced), max_tokens=2 * max_tokens, temperature=temperature)
    reply = await run.generate(request)
    block = _CODE_BLOCK.search(reply.message.text)
    return None if reply.cut_off else block[1] if block else reply.message.text


async def extract(
    run: Run,
    question: Question,
    accept: Callable[[str], bool],
    *,
    max_tokens: int,
    stop: Sequence[str] = ("\n",),
    tries: int = 2,
) -> str | None:
    """The first reply that `accept` passes: the likeliest one, then sampled ones."""
    for attempt in range(tries):
        temperature = _RETRY_TEMPERATURE if attempt else 0
        text = await write(run, question, max_tokens=max_tokens, stop=stop, temperature=temperature)
        if text and text.strip() and accept(text.strip()):
            return text.strip()
    return None


async def fill(
    run: Run, question: Question, schema: Mapping[str, Any], *, max_tokens: int, retry: bool = False
) -> dict[str, Any] | None:
    """A JSON object. Servers drop constraints silently, so the caller checks it."""
    request = replace(_request(run, question), schema=schema, max_tokens=max_tokens)
    reply = await run.generate(replace(request, temperature=_RETRY_TEMPERATURE * retry))
    text = reply.message.text
    try:
        filled: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    return filled


def _request(run: Run, question: Question) -> Request:
    messages = [Message.system(question.instruction)]
    for asked, answered in question.examples:
        messages += [Message.user(asked), Message.assistant(answered)]
    text, prefill = question.text, question.opening
    if prefill and not run.model.capabilities.prefill:
        text, prefill = f"{text}\n\nBegin your reply with exactly:\n{prefill}", ""
    return Request(
        [*messages, Message.user(text)],
        think="off",
        prefill=prefill,
        verbatim=True,
        slot=Slot.SIDE,
        fixed=len(messages) if question.examples else 0,
    )


def _continuation(run: Run, question: Question, reply: Reply) -> str:
    if run.model.capabilities.prefill:
        return reply.message.text
    return reply.message.text.lstrip("\n").removeprefix(question.opening)


def _first_named(text: str, options: Sequence[str]) -> str | None:
    if exact := next((option for option in options if option.strip() == text.strip()), None):
        return exact
    by_lower = {option.lower(): option for option in sorted(options, key=len, reverse=True)}
    named = re.search(rf"(?<!\w)(?:{'|'.join(map(re.escape, by_lower))})(?!\w)", text.lower())
    return by_lower[named[0]] if named else None


def _odds(
    options: Sequence[str], chosen: str, tokens: Sequence[Mapping[str, float]]
) -> dict[str, float]:
    """Follow the chosen option token by token. Each rival takes its odds where it parts from it."""
    odds, left = dict.fromkeys(options, 0.0), 1.0
    rests = {option: option.lower().strip() for option in options}
    for rivals in tokens:
        shares, taken = dict.fromkeys(rests, 0.0), ""
        for token, probability in sorted(rivals.items(), key=lambda rival: -rival[1]):
            start = token.strip().lower()
            begun = [option for option, rest in rests.items() if start and rest.startswith(start)]
            taken = taken or start * (chosen in begun)
            for option in [chosen] if chosen in begun else begun:
                shares[option] += probability / (1 if chosen in begun else len(begun))
        if not taken:
            break
        for option in rests.keys() - {chosen}:
            odds[option] += left * shares[option] / sum(shares.values())
        left *= shares[chosen] / sum(shares.values())
        rests = {o: r.removeprefix(taken).lstrip() for o, r in rests.items() if r.startswith(taken)}
    odds[chosen] = left
    return {option: odds[option] for option in sorted(odds, key=lambda o: -odds[o])}
