"""What print shows by position or style, written as plain text. Without it, 10³ would be 103."""

import re
from typing import Any

_RAISED = str.maketrans("0123456789+-\u2212\u2013", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_FIGURES = re.compile(r"[-+\u2212\u20130-9,\s]+")
_ATOM = re.compile(r"\d+|\w|\([^()]*\)")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_HIGHEST_NUMERAL = 3_999
_OFFICE_PARTS = {"num": "{}/", "den": "{}", "sup": "^{}", "sub": "_{}", "lim": "_{}", "deg": "[{}]"}
_MATHML_FORMS = {
    "mfrac": "{}/{}",
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munder": "{}_{}",
    "munderover": "{}_{}^{}",
    "mroot": "{}^(1/{})",
}

Element = Any


def raised(text: str) -> str:
    """Letters stay as they are, as in 1st."""
    return text.translate(_RAISED) if _FIGURES.fullmatch(text) else text


def struck(text: str) -> str:
    return text.replace(words, f"~~{words}~~") if (words := text.strip()) else text


def numeral(number: int, kind: str) -> str:
    """`kind` is how the first item of the list is written: 1, 01, a, A, i or I."""
    if kind.lower() not in ("a", "i") or not 0 < number <= _HIGHEST_NUMERAL:
        return str(number).zfill(2 if kind == "01" else 1)
    if kind.lower() == "a":
        rounds, letter = divmod(number - 1, 26)
        return chr(ord(kind) + letter) * (rounds + 1)
    written = ""
    for letters, worth in _ROMAN.items():
        times, number = divmod(number, worth)
        written += letters * times
    return written.upper() if kind == "I" else written


def local_name(element: Element) -> str:
    """Without the namespace, or the prefix that stands for one in HTML."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def office_equation(element: Element) -> str:
    """An equation of Word's or PowerPoint's, on one line."""
    name = local_name(element)
    if name == "t":
        return str(element.text or "")
    parts = [office_equation(child) for child in element if local_name(child) != "del"]
    inside = "".join(parts)
    if name == "d":
        between = _sign(element, "sepChr", "|").join(filter(None, parts))
        return _sign(element, "begChr", "(") + between + _sign(element, "endChr", ")")
    if name == "nary":
        return f"{_sign(element, 'chr', '∫')}{''.join(parts[:-1])} {''.join(parts[-1:])}"
    if name == "rad":
        return f"√{''.join(parts[:-1])}{_grouped(''.join(parts[-1:]))}"
    if name in ("func", "mr", "m", "eqArr"):
        return (" " if name in ("func", "mr") else "; ").join(filter(None, parts))
    return (
        _OFFICE_PARTS[name].format(_grouped(inside)) if inside and name in _OFFICE_PARTS else inside
    )


def mathml(element: Element) -> str:
    """The TeX that it was made from, if it has that."""
    name = local_name(element)
    tex = element.xpath("@alttext | *[@encoding='application/x-tex']/text()")
    if tex or not len(element):
        return " ".join(str(tex[0] if tex else element.text or "").split())
    parts = [mathml(child) for child in element if not local_name(child).startswith("annotation")]
    if (form := _MATHML_FORMS.get(name)) and form.count("{}") == len(parts):
        return form.format(*map(_grouped, parts))
    inside = {"mtr": " ", "mtable": "; "}.get(name, "").join(parts)
    return f"√{_grouped(inside)}" if name == "msqrt" else inside


def _grouped(text: str) -> str:
    return text if len(text) < 2 or _ATOM.fullmatch(text) else f"({text})"


def _sign(element: Element, name: str, usual: str) -> str:
    found = element.find(f"{{*}}{local_name(element)}Pr/{{*}}{name}")
    return usual if found is None else "".join(found.values())
