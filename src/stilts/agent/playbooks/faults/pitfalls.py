"""Mends that the failure's own words suggest, and those for each language's well-known traps."""

import re
from difflib import SequenceMatcher, get_close_matches

from stilts.agent.playbooks.faults.mutations import changed_lines, on_line
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.trees import text_of

_OPERAND = r"""[A-Za-z_][\w.]*(?:\[[^][]*\]|\([^()]*\))*"""
_NO_RETURN = (r"^(\s+)(?!return|raise|throw|yield|print)(\w[^=]*[\w)\]];?)$", r"\1return \2")
_SCRIPT = (
    (r"\.sort\(\)", ".sort((a, b) => a - b)"),  # The default order is that of text.
    (r"\.replace\(", ".replaceAll("),
    (r"\((\w+ )?(\w+) in ", r"(\1\2 of "),
    (r"(= |return )(?!await|new)(?=[\w.]+\()", r"\1await "),
    (r" \|\| ", " ?? "),
    _NO_RETURN,
)
_WHOLE_DIVISION = (rf"(?<![\w.)])({_OPERAND}) / ", r"(double) \1 / ")
_TRAPS = {
    "python": (
        (r"\b(sorted\(.+)\)", r"\1, reverse=True)"),
        (r", reverse=True", ""),
        (r"^(\s*\w+, \w+ = .*\.r?split\([^(),]+)\)", r"\1, 1)"),
        (r"= ([\w.]+)\.sort\((.*)\)$", r"= sorted(\1, \2)"),
        (r"^(\s+[\w.]+ = )([a-z_]\w*)$", r"\1\2.copy()"),
        _NO_RETURN,
    ),
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "tsx": _SCRIPT,
    "c": (_WHOLE_DIVISION,),
    "java": (_WHOLE_DIVISION, (rf'({_OPERAND}) == ({_OPERAND}|"[^"]*")', r"\1.equals(\2)")),
}
_LONGEST_PIECE = 12


def traps(source: Source, number: int) -> list[str]:
    line = source.lines[number - 1]
    return [
        line[: found.start()] + found.expand(mend) + line[found.end() :]
        for pattern, mend in _TRAPS.get(source.language or "", ())
        for found in re.finditer(pattern, line)
    ]


def respelt(source: Source, number: int, failure: str) -> list[str]:
    """The line with a name or key that the failure quotes, spelt as it is elsewhere."""
    line, known = source.lines[number - 1], set(re.findall(r"\w+", f"{source.text} {failure}"))
    return [
        literals.with_word(line, wrong, right)
        for wrong in re.findall(r"\w+", failure.partition(": ")[2])
        if len(wrong) > 2 and literals.has_word(line, wrong)
        for right in get_close_matches(wrong, sorted(known - {wrong}), n=2, cutoff=0.75)
    ]


def converted(source: Source, number: int, failure: str) -> list[str]:
    """The line with one operand converted, where Python complains of mixing text and numbers."""
    if not re.search(r"TypeError.*\bstr\b", failure):
        return []
    operands = [
        node
        for node in on_line(source, number)
        if node.is_named and node.parent and node.type not in ("string", "integer", "float")
        if node.parent.type in ("binary_operator", "comparison_operator")
        or (node.parent.type == "augmented_assignment" and node.prev_sibling)
    ]
    kinds = ("str", "int", "float") if "concatenate" in failure else ("int", "float", "str")
    changes = [(node, f"{kind}({text_of(node)})") for kind in kinds for node in operands[::-1]]
    return changed_lines(source, number, changes)


def other_texts(source: Source, number: int, failure: str) -> list[str]:
    """The line with a short string exchanged for a piece by which two compared texts differ."""
    compared = re.findall(r"""(?<![a-z]{2})(?:'([^'\n]*)'|"([^"\n]*)")""", failure)[-2:]
    if len(compared) < 2:
        return []
    one, other = map("".join, compared)
    pieces = [
        piece
        for tag, a, b, c, d in SequenceMatcher(None, one, other).get_opcodes()
        if tag != "equal"
        for differing in (one[a:b], other[c:d])
        for piece in (differing, differing[:1])
        if len(piece) <= _LONGEST_PIECE
    ]
    texts = [n for n in on_line(source, number) if n.type in ("string_content", "string_fragment")]
    changes = [(n, piece) for n in texts if len(text_of(n)) <= _LONGEST_PIECE for piece in pieces]
    return changed_lines(source, number, changes)
