"""The help page, made from the bindings and commands themselves."""

from collections.abc import Iterable, Mapping

from rich.table import Table
from textual.binding import Binding, BindingType
from textual.strip import Strip

from stilts.frontends.tui.drawing.blocks import Block
from stilts.frontends.tui.drawing.text import literal, rows_of
from stilts.frontends.tui.screens.models import ModelPicker
from stilts.frontends.tui.screens.sessions import SessionPicker
from stilts.frontends.tui.widgets.composer import Composer
from stilts.frontends.tui.widgets.pane import Pane

_TERM_CELLS = 22


class _Glossary(Block):
    def __init__(self, terms: Mapping[str, str]) -> None:
        super().__init__(spaced=False)
        self._terms = terms

    def lay_out(self, width: int) -> list[Strip]:
        table = Table.grid(padding=(0, 1))
        table.add_column(style="cyan", width=_TERM_CELLS, overflow="fold")
        for term, meaning in self._terms.items():
            table.add_row(literal(term), literal(meaning))
        return rows_of(table, width)


def help_blocks(anywhere: Iterable[BindingType], commands: Mapping[str, str]) -> list[Block]:
    topics = {
        "Typing": described(Composer.BINDINGS),
        "Anywhere": described(anywhere),
        "In the transcript or inspector, which tab moves to": described(Pane.BINDINGS),
        "In the model picker": described(ModelPicker.BINDINGS),
        "In the session picker": described(SessionPicker.BINDINGS),
        "Commands and skills": commands,
    }
    blocks = [
        b for title, terms in topics.items() for b in (Block(title, "bold"), _Glossary(terms))
    ]
    blocks[0].spaced = False
    return blocks


def described(bindings: Iterable[BindingType]) -> dict[str, str]:
    return {
        binding.key.replace(",", ", "): binding.description
        for binding in bindings
        if isinstance(binding, Binding) and binding.description
    }
