"""A list to choose from."""

from contextlib import suppress
from typing import Literal

from textual.style import Style
from textual.widgets import OptionList


class Menu(OptionList):
    """Its cursor is in reverse video, which shows on any background and without colour."""

    def get_visual_style(self, *component_classes: str, partial: bool = False) -> Style:
        # Textual leaves `text-style: reverse` out of an option's style.
        style = super().get_visual_style(*component_classes, partial=partial)
        is_cursor = "option-list--option-highlighted" in component_classes
        return style + Style(reverse=True) if is_cursor else style

    def _move_page(self, direction: Literal[-1, 1]) -> None:
        with suppress(KeyError):  # The key came before the options were laid out.
            super()._move_page(direction)
