"""Splitting a program's arguments into options and operands, as getopt would."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from stilts.tools.readonly.parsing import Word


@dataclass
class Options:
    given: list[tuple[str, Word]] = field(default_factory=list)
    """Each option, such as -e or --expression, with its value."""
    operands: list[Word] = field(default_factory=list)

    @classmethod
    def of(cls, words: Sequence[Word], valued: str = "") -> "Options":
        """`valued` names the options that take a value, with spaces between."""
        options, rest, takes_value = cls(), iter(words), valued.split()
        for word in rest:
            if word.text == "--":
                options.operands += rest
            elif word.text == "-" or not word.text.startswith("-"):
                options.operands.append(word)
            else:
                *flags, (name, joined) = _split(word.text, takes_value)
                is_next = joined is None and _is_among(name, takes_value)
                value = next(rest, Word("")) if is_next else Word(joined or "")
                options.given += [*((flag, Word("")) for flag, _ in flags), (name, value)]
        return options

    def named(self, names: str) -> list[tuple[str, Word]]:
        return [(name, value) for name, value in self.given if _is_among(name, names.split())]


def _split(text: str, valued: Collection[str]) -> list[tuple[str, str | None]]:
    """-nro5 is -n, -r, and -o with the value 5."""
    if text.startswith("--"):
        name, equals, value = text.partition("=")
        return [(name, value if equals else None)]
    options: list[tuple[str, str | None]] = []
    for position, letter in enumerate(text[1:], 2):
        if f"-{letter}" in valued:
            return [*options, (f"-{letter}", text[position:] or None)]
        options.append((f"-{letter}", None))
    return options


def _is_among(name: str, names: Collection[str]) -> bool:
    """A long option may be cut short."""
    is_long = name.startswith("--") and name != "--"
    return name in names or (is_long and any(each.startswith(name) for each in names))
