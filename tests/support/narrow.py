"""A model that answers narrow questions by rule, whatever their order or wording.

    model = RuledModel(intent="edit", kind="value", value="40")

A question is known by how its reply must open and by its choices; `topic_of` names them all.
A rule is a text, a mapping from choices to odds, a function of the request, or a list of these
to give in turn, the last for ever. With no rule, the reply is the first choice, or empty.
"""

import re
from collections import defaultdict

from stilts.core.model import Slot
from tests.support.model import ScriptedModel, says

PLAIN_SERVER = {"prefill": False, "constraints": False, "odds": False}

_BY_CHOICE = {"search": "intent", "behavior": "kind", "number": "sought"}
_BY_OPENING = {
    "Find ": "keywords",
    "Setting:": "setting",
    "Answer:": "which",
    "Operation:": "operation",
    "Position:": "position",
    "Wanted:": "wanted",
    "New line:": "new_line",
    "New:": "value",
    "Rename:": "rename",
    "File:": "file",
    "In full:": "in_full",
    "Swap:": "swap",
    "Use:": "wish",
    "Look in the": "scope",
    "Entry:": "entry",
    "It asks for": "survey",
    "Call it:": "call",
    "Word:": "word",
    "Look up:": "plan",
    "Verdict:": "verdict",
    "Expression:": "expression",
    "SELECT": "select",
    "assert ": "example",
    "`": "explanation",
}


def opening_of(request):
    """The prefill, or where there is none, what the last paragraph asks the reply to open with."""
    asked = re.fullmatch(r"(?s).*\n\n[^\n]*:\n(.+)", request.messages[-1].text)
    return request.prefill or (asked[1] if asked else "")


def topic_of(request):
    opening, choices = opening_of(request), [choice.strip() for choice in request.choices]
    if request.slot is Slot.MAIN:
        return "reply"
    if opening.startswith("```"):
        if choices:
            return "reads_better"
        if "\ndef test_" in opening and '"""' in opening:
            return "test"
        return "line" if "\n" in request.stop else "lead_in" if "\n\n" in request.stop else "code"
    topics = [topic for start, topic in _BY_OPENING.items() if opening.startswith(start)]
    topics += [topic for choice, topic in _BY_CHOICE.items() if choice in choices]
    return topics[0] if topics else "prose"


class RuledModel(ScriptedModel):
    """`code` is a whole block and `line` a whole line. Other texts follow the opening."""

    def __init__(self, *, server=None, **rules):
        able = {"prefill": True, "constraints": True, "odds": True, "context_window": 8_192}
        super().__init__(otherwise=self._answer, **able | (server or {}))
        self.rules = {"reads_better": lambda request: request.choices[-1]} | rules
        self.asked = defaultdict(list)
        """The last message of each request, by topic."""

    def _answer(self, request):
        topic, opening = topic_of(request), opening_of(request)
        rule = self.rules.get(topic, "")
        if isinstance(rule, list):
            rule = rule[min(len(self.asked[topic]), len(rule) - 1)]
        self.asked[topic].append(request.messages[-1].text)
        rule = rule(request) if callable(rule) else rule
        if request.choices:
            return self._choice(request, rule if isinstance(rule, dict) else {rule: 1.0})
        if topic == "code" and request.prefill:
            return rule.removeprefix(opening.partition("\n")[2]) + "\n```"
        if topic == "code":
            return f"Here it is:\n```\n{rule}\n```"
        text = " " * bool(opening and rule and topic not in ("example", "lead_in", "test")) + rule
        return text if request.prefill else opening + text

    def _choice(self, request, odds):
        wanted = max(odds, key=odds.get)
        chosen = next((choice for choice in request.choices if wanted in choice), wanted)
        if not self.capabilities.constraints:
            return f"I would say{chosen}."
        return says(chosen, odds=(odds,) if self.capabilities.odds else ())
