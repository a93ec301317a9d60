"""Putting back what a model drops from a list of strings while it adds to it."""

import re
from dataclasses import replace

from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.unit import Hunk, Unit

_STRING = r"""(?:"[^"]*"|'[^']*')"""
_LIST = re.compile(rf"(?<=[(\[{{]){_STRING}(?:, *{_STRING})+(?=,?[)\]}}])")
_ADDS = re.compile(r"\b(?:too|also|as well|add)\b", re.IGNORECASE)


def with_its_items(unit: Unit, hunk: Hunk, request: str) -> Hunk:
    if not _ADDS.search(request) or hunk.first != hunk.last or len(hunk.lines) != 1:
        return hunk
    line = hunk.lines[0]
    old, new = _LIST.findall(unit.source.lines[hunk.first - 1]), _LIST.findall(line)
    if len(old) != 1 or len(new) != 1:
        return hunk
    was, now = ({item[1:-1]: item for item in re.findall(_STRING, s[0])} for s in (old, new))
    kept = {t: item for t, item in was.items() if t in now or not literals.has_word(request, t)}
    if kept.keys() <= now.keys():
        return hunk
    return replace(hunk, lines=[line.replace(new[0], ", ".join((kept | now).values()), 1)])
