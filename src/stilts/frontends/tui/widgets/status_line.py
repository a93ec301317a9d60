"""The last row: the model, who steers, what runs unasked, and how full the window is."""

from rich.text import Text

from stilts.frontends.tui.drawing.text import amount, bar, literal, one_line
from stilts.frontends.tui.pulse import Pulse
from stilts.frontends.tui.widgets.lines import Lines

_DOT = literal(" · ", "dim")
_WIDE, _LEAST_FOR_MODEL = 110, 12
_APPROVAL_STYLES = {"ask": "green", "auto": "", "all": "bold red"}


def meter(used: int, size: int, cells: int) -> Text:
    share = used / size
    colour = "red" if share >= 0.9 else "yellow" if share >= 0.75 else "green"
    return bar(share, cells, colour) + Text(f" {share:.0%} of {amount(size)}")


class StatusLine(Lines):
    def __init__(self, pulse: Pulse) -> None:
        super().__init__(Text())
        self._pulse = pulse

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        pulse, width = self._pulse, self.size.width
        if not (vitals := pulse.vitals):
            self.show(Text("Starting", "dim"))
            return
        is_wide, selected = width >= _WIDE, pulse.selected
        is_away = selected and selected.location != "local"
        place = selected.location if selected and not is_wide else pulse.place
        where = one_line(place, "bold yellow" if is_away else "")
        guidance = Text(vitals.guidance * (vitals.guidance != "auto"))
        attached = Text(f"{len(vitals.attachments)} attached" * bool(vitals.attachments), "cyan")
        approve = Text(f"approve {vitals.approve}", _APPROVAL_STYLES[vitals.approve])
        facts = [where, guidance, approve, Text("planning" * vitals.planning, "magenta"), attached]
        speed = Text(f"{pulse.speed:.0f} tok/s" * bool(pulse.speed))
        figures = [speed, meter(vitals.used, vitals.window, 10 if is_wide else 4)]
        # Where the row is short, these give way in turn, so that the meter is never cut.
        for spare in (Text(), speed, guidance, *[where] * (not is_away), attached):
            spare.plain = ""
            middle = _DOT + _DOT.join(filter(None, facts))
            right = Text("  ") + _DOT.join(filter(None, figures))
            if _LEAST_FOR_MODEL + middle.cell_len + right.cell_len <= width:
                break
        room = max(width - middle.cell_len - right.cell_len, _LEAST_FOR_MODEL)
        model = one_line(pulse.model or "no model yet", "cyan")
        if model.cell_len > room:
            model = one_line(pulse.model.rpartition("/")[2] or model.plain, "cyan")
            model.truncate(room, overflow="ellipsis")
        self.show(Text.assemble(model, middle, " " * (room - model.cell_len), right))
