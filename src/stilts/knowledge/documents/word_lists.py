"""The numbers that Word shows before clauses and headings, which the file does not store."""

import re

from stilts.knowledge.documents.notation import Element, numeral

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_KINDS = {
    "decimalZero": "01",
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
}
_LONGEST_FORM = 60
_LEVEL = re.compile(r"%([1-9])")


def setting(element: Element, path: str) -> str:
    """The value of a property, such as `pPr/pStyle`. One that is merely present is on."""
    found = None if element is None else element.find(W + path.replace("/", f"/{W}"))
    return "" if found is None else str(found.get(f"{W}val", "on"))


class Lists:
    def __init__(self, numbering: Element) -> None:
        self._lists = {each.get(f"{W}numId"): each for each in numbering.iter(f"{W}num")}
        self._schemes = {
            each.get(f"{W}abstractNumId"): each for each in numbering.iter(f"{W}abstractNum")
        }
        self._styled = {setting(each, "styleLink"): each for each in self._schemes.values()}
        self._counts: dict[Element, dict[int, int]] = {}
        """By scheme and level. Lists that share a scheme count on, unless one restarts."""
        self._restarted: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, depth: int) -> str:
        """Such as `4.2`, `(b)` or `-`."""
        own = self._lists.get(list_id)
        scheme = self._schemes.get(setting(own, "abstractNumId"))
        if style := setting(scheme, "numStyleLink"):
            scheme = self._styled.get(style)
        if own is None or scheme is None:
            return "-"
        defined = (*scheme.iter(f"{W}lvl"), *own.iter(f"{W}lvl"))
        levels = {int(level.get(f"{W}ilvl", 0)): level for level in defined}
        before = self._counts.get(scheme, {})
        counts = {n: before.get(n, _start(levels.get(n))) for n in range(depth + 1)}
        counts[depth] += depth in before
        restart = setting(own.find(f"{W}lvlOverride[@{W}ilvl='{depth}']"), "startOverride")
        if restart and (list_id, depth) not in self._restarted:
            self._restarted.add((list_id, depth))
            counts[depth] = int(restart)
        self._counts[scheme] = counts
        if setting(levels.get(depth), "numFmt") == "bullet":
            return "-"

        def written(match: re.Match[str]) -> str:
            kind = setting(levels.get(n := int(match[1]) - 1), "numFmt")
            kind = "decimal" if setting(levels.get(depth), "isLgl") else kind
            return "" if kind == "none" else numeral(counts.get(n, 1), _KINDS.get(kind, "1"))

        return _LEVEL.sub(written, setting(levels.get(depth), "lvlText")[:_LONGEST_FORM]).strip()


def _start(level: Element) -> int:
    return int(setting(level, "start") or 1)
