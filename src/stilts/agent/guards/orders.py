"""Noticing a request that plainly orders a change to the workspace."""

import re

from stilts.agent.guards.named_files import unambiguous_files
from stilts.agent.guards.sentences import sentences
from stilts.workspace.paths import Workspace

_ORDER = re.compile(
    r"(?:^|, | and (?=fix|repair))(?:(?:please|now|then|also|and) )*"
    r"(?P<verb>add|append|change|create|delete|edit|fix|implement|insert|refactor|remove|rename"
    r"|repair|replace|rewrite|set|update|sort(?= (?:it|this|that) out))"
    r" (?!(?:up|me|us|out|aside)\b)",
    re.IGNORECASE,
)
_COURTESY = re.compile(r"^(?:please |so )?(?:can|could|would|will) you (?=\w)", re.IGNORECASE)
_QUESTION = re.compile(r"^(?:how|what|which|where|when|why|who)\b|\?$", re.IGNORECASE)
_IN_DOUBT = re.compile(r"\?(?:\s|$)|\b(?:if|unless)\b", re.IGNORECASE)
_HELD_BACK = re.compile(
    r"\b(?:only (?:show|tell|print)|(?:show|tell) me)\b"
    r"|(?:\bnot|n['\u2019]t|\bwithout|\bnever) (?:\w+ )?(?:chang|edit|modif|writ|sav|touch)",
    re.IGNORECASE,
)
_NEW_FILE = re.compile(r"(?:(?:an?|the|new|empty|file|called|named) )*`?[\w./-]+\.[a-z]\w*\b")
_FAILING_TESTS = re.compile(
    r"\b(?:py|unit)?tests?\b[^.\n]{0,80}\bfail|\bfailing tests?\b", re.IGNORECASE
)


def ends_in_an_order(request: str) -> bool:
    """Whether it has an order to change something, however polite, and no question after that."""
    for sentence in reversed(sentences(request)):
        bare, is_polite = _COURTESY.subn("", sentence)
        if not is_polite and _QUESTION.search(bare):
            return False
        if _ORDER.search(bare):
            return not _HELD_BACK.search(request)
    return False


def orders_a_change(request: str, workspace: Workspace) -> bool:
    """A doubtful case is a no, since a wrong yes fails a good answer."""
    orders = [order for sentence in sentences(request) if (order := _ORDER.search(sentence))]
    if not orders or _HELD_BACK.search(request) or _IN_DOUBT.search(request):
        return False
    for order in orders:
        verb = order["verb"].lower()
        if verb == "create" and _NEW_FILE.match(order.string, order.end()):
            return True
        if verb in ("fix", "repair") and _FAILING_TESTS.search(request):
            return True
    alters = any(order["verb"].lower() != "create" for order in orders)
    return alters and bool(unambiguous_files(request, workspace))
