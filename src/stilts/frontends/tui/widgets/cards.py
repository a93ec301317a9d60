"""The requests that wait for the user, shown one at a time."""

from collections.abc import Callable

from textual.containers import VerticalGroup

from stilts.core import events
from stilts.core.commands import Cancel, Command
from stilts.frontends.tui.asking import Request, request_for
from stilts.frontends.tui.widgets.card import Card
from stilts.frontends.tui.widgets.composer import Composer


class Cards(VerticalGroup):
    def __init__(self, send: Callable[[Command], None], composer: Composer) -> None:
        super().__init__()
        self.card: Card | None = None
        self._send = send
        self._composer = composer
        self._waiting: dict[str, Request] = {}

    def take(self, event: events.Event) -> None:
        match event:
            case _ if key := events.settled_by(event):
                self._waiting.pop(key, None)
            case events.SessionOpened():
                self._waiting.clear()
            case _ if request := request_for(event):
                self._waiting[request.key] = request
        self._show_the_first()

    def dismiss(self) -> None:
        if self.card and self.card.request.stops_a_run:
            self._send(Cancel())
        elif self.card:
            self._reply(self.card.request, "")

    def decline_confirmation(self) -> None:
        for request in [each for each in self._waiting.values() if each.confirms]:
            self._reply(request, "")

    def offer_focus(self) -> None:
        """A draft keeps the focus, so that its next letter is not taken for a reply."""
        if self.card and self.card.is_mounted and not self._composer.text:
            self.card.take_focus()

    def on_card_replied(self, replied: Card.Replied) -> None:
        self._reply(replied.request, replied.reply)

    def _reply(self, request: Request, reply: str) -> None:
        if self._waiting.get(request.key) is not request:
            return
        if isinstance(meant := request.read(reply), Request):
            self._waiting[request.key] = meant
        else:
            del self._waiting[request.key]
            self._send(meant)
        self._show_the_first()

    def _show_the_first(self) -> None:
        first = next(iter(self._waiting.values()), None)
        if first is (self.card.request if self.card else None):
            return
        had_focus = self.has_focus_within
        if had_focus:
            self.screen.set_focus(self._composer)
        self.remove_children()
        self.card = Card(first) if first else None
        self.screen.set_class(bool(first), "asking")
        if self.card:
            self.call_later(self._mount, self.card, had_focus)

    async def _mount(self, card: Card, takes_focus: bool) -> None:
        if card is self.card:
            await self.mount(card)
            if takes_focus or not self._composer.text:
                card.take_focus()
            self.app.bell()
