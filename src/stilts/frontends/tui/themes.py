"""Everything is drawn in ANSI colours, so a theme is a background and a palette for them."""

from dataclasses import replace

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

_DARK = "#16181d #d5d9e0 #16181d #ef7a85 #98c379 #e5c07b #6cb2f0 #c792ea #5fc4d0 #d5d9e0"
_LIGHT = "#fbfaf8 #24292f #24292f #c4232f #1a7337 #8a5c00 #0b5fc9 #8146d8 #0f7580 #6e7781"
_GREY = (125, 130, 140)


def _palette(colours: str) -> TerminalTheme:
    """From the background, the foreground, and the eight colours in their order."""
    background, foreground, *eight = (Color.parse(colour).rgb for colour in colours.split())
    return TerminalTheme(background, foreground, eight, [_GREY, *eight[1:]])


def _theme(name: str, colours: str) -> Theme:
    back, fore, *_, accent, _ = colours.split()
    return Theme(name, accent, foreground=fore, background=back, surface=back, dark=name == "dark")


DARK_PALETTE, LIGHT_PALETTE = _palette(_DARK), _palette(_LIGHT)
THEMES = {
    "terminal": replace(BUILTIN_THEMES["ansi-dark"], name="terminal"),
    "dark": _theme("dark", _DARK),
    "light": _theme("light", _LIGHT),
}
