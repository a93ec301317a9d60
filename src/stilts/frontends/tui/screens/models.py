"""Choosing a model, and getting another."""

from collections.abc import Iterator
from typing import ClassVar, get_args

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static
from textual.widgets.option_list import Option

from stilts.core import events
from stilts.core.commands import SetModel
from stilts.core.errors import StiltsError
from stilts.frontends.tui.drawing.blocks import Block
from stilts.frontends.tui.drawing.text import literal, one_line
from stilts.frontends.tui.link import Link
from stilts.frontends.tui.screens.entry import Entry
from stilts.frontends.tui.screens.reader import Reader
from stilts.frontends.tui.widgets.activity import progress_line
from stilts.frontends.tui.widgets.menu import Menu
from stilts.models.inventory.text import cells


class ModelPicker(ModalScreen[SetModel]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose(False)", "Use it in this session", priority=True),
        Binding("p", "choose(True)", "Use it, and pin it for new sessions"),
        Binding("u", "auto", "Auto: send each turn to the local model that suits it"),
        Binding("d", "details", "Show its details"),
        Binding("a", "pull", "Add a model by pulling it"),
        Binding("r", "list", "Refresh the list"),
        Binding("escape,ctrl+c", "back", "Stop a pull, or close"),
    ]

    def __init__(self, link: Link, current: str) -> None:
        super().__init__()
        self._link = link
        self._current = current
        self._listed = events.ModelsListed(models=[])
        self._rows = Menu()
        self._note = Static()

    def compose(self) -> ComposeResult:
        with Vertical(classes="sheet") as sheet:
            sheet.border_title = "Models"
            sheet.border_subtitle = (
                "enter use · p pin · u auto · d details · a add · r refresh · esc"
            )
            yield from (self._rows, self._note)

    def on_mount(self) -> None:
        self._link.watchers.append(self.take)
        self.action_list()

    def on_unmount(self) -> None:
        self._link.watchers.remove(self.take)

    def take(self, event: events.Event) -> None:
        if isinstance(event, events.ModelsListed):
            self._show(event)
        elif isinstance(event, events.Progress) and self._is_pulling:
            self._note.update(progress_line(event) + Text(" · esc stops", "dim"))

    @work(exclusive=True, group="list")
    async def action_list(self, said: str = "") -> None:
        self._say("Looking for models")
        try:
            await self._link.look("/model list")
        except StiltsError as error:
            self._say(str(error), "red")
            return
        listed = self._listed
        remarks = [
            said,
            *listed.problems,
            "There are no models. Press a to add one." * (not listed.models),
        ]
        remarks += ["Auto is pinned for new sessions."] * (listed.pinned == "auto")
        self._say("\n".join(filter(None, remarks)), "yellow")

    def action_choose(self, pin: bool) -> None:
        if (entry := self._entry) and entry.unavailable:
            self._say(f"{entry.name} is unavailable. {entry.unavailable}", "red")
        elif entry:
            self.dismiss(SetModel(value=entry.name, url=entry.url, pin=pin))

    def on_option_list_option_selected(self) -> None:
        self.action_choose(pin=False)

    def action_auto(self) -> None:
        self.dismiss(SetModel(value="auto", pin=True))

    @work(exclusive=True, group="details")
    async def action_details(self) -> None:
        if entry := self._entry:
            try:
                server = f" --url {entry.url}" if entry.url else ""
                details = await self._link.look(f"/model show {entry.name}{server}")
                self.app.push_screen(Reader(entry.name, Block(details, spaced=False)))
            except StiltsError as error:
                self._say(str(error), "red")

    @work(exclusive=True, group="pull")
    async def action_pull(self) -> None:
        have = {entry.name for entry in self._listed.models}
        suggested = next((name for name in self._listed.suggested if name not in have), "")
        entry = Entry("Pull hf:OWNER/REPO or ollama:NAME", suggested)
        if name := await self.app.push_screen_wait(entry):
            waits = " once the run has ended" * self._link.is_busy
            self._say(f"Pulling {name}{waits} · esc stops")
            try:
                self.action_list(await self._link.look(f"/model pull {name}"))
            except StiltsError as error:
                self._say(str(error), "red")

    def action_back(self) -> None:
        if self._is_pulling:
            self.workers.cancel_group(self, "pull")
            self._say("The pull was stopped. Pulling again resumes it.", "yellow")
        else:
            self.dismiss()

    @property
    def _is_pulling(self) -> bool:
        return any(worker.group == "pull" and worker.is_running for worker in self.workers)

    @property
    def _entry(self) -> events.ModelEntry | None:
        option = self._rows.highlighted_option
        return self._listed.models[int(option.id)] if option and option.id else None

    def _say(self, text: str, style: str = "dim") -> None:
        self._note.update(literal(text, style))

    def _show(self, listed: events.ModelsListed) -> None:
        wanted = entry.name if (entry := self._entry) else self._current
        self._listed = listed
        self._rows.set_options(self._options())
        if listed.models:
            at = next((n for n, entry in enumerate(listed.models) if entry.name == wanted), 0)
            self._rows.highlighted = self._rows.get_option_index(str(at))

    def _options(self) -> Iterator[Option]:
        for location in get_args(events.Location):
            group = [(n, e) for n, e in enumerate(self._listed.models) if e.location == location]
            if group:
                yield Option(literal(location.capitalize(), "bold magenta"), disabled=True)
            for number, entry in group:
                name, *facts = cells(entry, self._listed.pinned)
                lines = [
                    Text("● " if name == self._current else "  ") + one_line(name),
                    Text("    ") + one_line(" · ".join(filter(None, facts)), "dim"),
                ]
                if entry.unavailable:
                    lines.append(
                        Text("    ") + one_line(f"Unavailable. {entry.unavailable}", "yellow")
                    )
                yield Option(Text("\n").join(lines), id=str(number))
