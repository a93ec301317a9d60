"""Making a request stand alone, and splitting one that has several parts."""

import re
from collections.abc import Sequence

from stilts.agent.narrow import Question, extract, write
from stilts.agent.playbooks.steps import intent, literals
from stilts.agent.playbooks.steps.task import is_file_name, named_files
from stilts.agent.run import Run
from stilts.knowledge.terms import terms

_STANDALONE = Question(
    "Rewrite the new message so that it can be understood without the earlier ones.",
    [
        (f"Earlier: {earlier}\nReply: {reply}\nNew: {new}", f"In full: {full}")
        for earlier, reply, new, full in (
            (
                "How many chairs were sold in stock.csv?",
                "412",
                "and tables?",
                "How many tables were sold in stock.csv?",
            ),
            (
                "Set the log level to debug in a.ini",
                "Changed a.ini",
                "now do the same for b.ini",
                "Set the log level to debug in b.ini",
            ),
            (
                "Which function sends the invoice?",
                "`mail_invoice` in billing.py.",
                "who calls it?",
                "Who calls mail_invoice?",
            ),
            (
                "Is the menu cached?",
                "Yes, by `MenuCache`.",
                "Add a title to index.html",
                "Add a title to index.html",
            ),
            (
                "What is the default page size?",
                "25, the value of `ROWS`.",
                "too small, use 40",
                "Change the default page size, ROWS, to 40.",
            ),
        )
    ],
    opening="In full:",
)
_SWAP = Question(
    "The new message repeats the earlier one with one thing replaced. Say which.",
    [
        (
            "Earlier: Give the mailer 3 retries.\nNew: likewise the uploader",
            "Swap: mailer -> uploader",
        ),
        ("Earlier: How many chairs were sold?\nNew: and tables?", "Swap: chairs -> tables"),
    ],
    opening="Swap:",
)
_LONGEST_FOLLOW_UP = 200
_REPLY_CHARS = 160
_JOINT = re.compile(
    r"(?:[,;.]?\s+(?:and then|and also|then|and|also)\b,?|[;.]|\n\s*(?:[-*]|\d[.)]))\s+", re.I
)
_FILE = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*")
_TO_BE_NOTED = re.compile(
    rf"\b(?:it|that|this) (?:in|to) the {literals.CHANGELOG}[. ]*$", re.IGNORECASE
)
_FEWEST_WORDS = 4
_FILLERS = set(terms("ok okay thanks great right now same instead again too just one ones exactly"))


async def standalone(run: Run) -> str:
    """The request, with whatever it takes for granted from the exchange before it."""
    text = run.prompt.text
    said = [m for m in run.log.messages[:-1] if m.text and not m.from_harness]
    asked = [message.text for message in said if message.role == "user"]
    if not asked or len(text) > _LONGEST_FOLLOW_UP or not run.settings.uses("follow-ups"):
        return text
    return await in_full(run, text, asked, said[-1].text.partition("\n")[0][:_REPLY_CHARS])


async def in_full(run: Run, text: str, asked: Sequence[str], reply: str) -> str:
    # The last request may itself lean on the one before.
    earlier = " / ".join(request[-_LONGEST_FOLLOW_UP:] for request in asked[-2:])
    known = f"{earlier} {reply} {text}"
    if intent.wants_a_test(text):  # The model would repeat the request that made the code.
        return _with_subject(text, reply, asked[-1], earlier)
    if _TO_BE_NOTED.search(text):
        change = next((each for each in reversed(asked) if not intent.wants_a_test(each)), "")
        return f"{text.rstrip('. ')}: {change}"

    def is_faithful(full: str) -> bool:
        kept = [*literals.code_names(text), *literals.numbers(text), *literals.quotations(text)]
        kept += _FILE.findall(text)
        used = [*literals.code_names(full), *literals.path_like(full)]
        return (
            all(piece in full or piece in literals.numbers(full) for piece in kept)
            and all(name in known for name in used)
            and set(literals.numbers(full)) <= set(literals.numbers(known))
            and full.rstrip(".") != asked[-1].rstrip(".")
            and _asks_the_same(text, full)
        )

    question = _STANDALONE.about(f"Earlier: {earlier}\nReply: {reply}\nNew: {text}")
    full = (await write(run, question, max_tokens=100, stop=("\n",)) or "").strip()
    old, new = _FILE.findall(asked[-1]), _FILE.findall(text)
    if full.rstrip(".") == asked[-1].rstrip(".") and len(old) == len(new) == 1:
        full = full.replace(old[0], new[0])  # It saw a repeat, and missed what differs.
        if set(literals.numbers(text)) <= set(literals.numbers(full)) and "?" not in text:
            return full
    if full and is_faithful(full):
        return full
    if (swapped := await _swapped(run, asked[-1], text)) and _asks_the_same(text, swapped):
        return swapped
    return _with_subject(text, reply, earlier)


def _asks_the_same(text: str, full: str) -> bool:
    """A small model may pour a new request into the last one's form, and lose its verb."""
    words = set(terms(text)) - _FILLERS
    lost = words - set(terms(full))
    if text.rstrip().endswith("?"):
        return full.rstrip().endswith("?") and not lost
    is_anchored = literals.values(text) or literals.code_names(text) or _FILE.search(text)
    return bool(is_anchored) or not words or lost != words


def _with_subject(text: str, *earlier: str) -> str:
    """If it names nothing itself, it is about what was named last."""
    if literals.code_names(text) or literals.path_like(text):
        return text
    files = [path for each in earlier for path in literals.path_like(each)]
    names = [name for each in earlier for name in literals.code_names(each)]
    names.sort(key=lambda name: any(file.endswith(name) for file in files if is_file_name(file)))
    return f"About {names[0]}: {text}" if names else text


async def _swapped(run: Run, earlier: str, text: str) -> str | None:
    """The earlier request, with the one thing in it that the follow-up replaces."""

    def is_swap(reply: str) -> bool:
        old, _, new = reply.partition(" -> ")
        is_new = bool(new) and new in text and new not in earlier
        has_files = all(path in f"{earlier} {new}" for path in _FILE.findall(text))
        return literals.has_word(earlier, old) and is_new and has_files

    if text.rstrip().endswith("?") and not earlier.rstrip().endswith("?"):
        return None  # A question must never become the order that came before it.
    question = _SWAP.about(f"Earlier: {earlier}\nNew: {text}")
    swap = await extract(run, question, is_swap, max_tokens=24)
    old, _, new = (swap or "").partition(" -> ")
    return earlier.replace(old, new, 1) if swap else None


def clauses(text: str) -> list[str]:
    joints = [joint.span() for joint in _JOINT.finditer(literals.without_quotations(text))]
    starts, ends = [0, *(end for _, end in joints)], [*(start for start, _ in joints), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def split(text: str, files: Sequence[str]) -> list[str]:
    """Cut where two clauses meet, if each names a file of its own."""
    bare = literals.without_quotations(text)
    if "Traceback" in text:
        return [text]
    for joint in _JOINT.finditer(bare):
        first, rest = text[: joint.start()], text[joint.end() :]
        if min(len(first.split()), len(rest.split())) < _FEWEST_WORDS:
            continue
        mine, theirs = (set(_files(part, files)) for part in (first, rest))
        if mine and theirs and mine.isdisjoint(theirs):
            return [first, *split(rest, files)]
    return [text]


def _files(text: str, files: Sequence[str]) -> list[str]:
    return named_files(text, files) or [path for path in literals.path_like(text) if "/" in path]
