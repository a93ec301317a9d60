"""The top of the inspector. Each figure keeps its row, whether it is known or not."""

from rich.text import Text

from stilts.frontends.tui.drawing.text import one_line
from stilts.frontends.tui.pulse import Pulse
from stilts.frontends.tui.widgets.lines import Lines
from stilts.frontends.tui.widgets.status_line import meter


class Dashboard(Lines):
    def redraw(self, pulse: Pulse) -> None:
        vitals, prefill = pulse.vitals, pulse.prefill
        rows = {
            "Session": vitals and f"{vitals.session} {vitals.name}",
            "Model": pulse.model and f"{pulse.model.rpartition('/')[2]}, {pulse.place}",
            "Mode": vitals and f"guidance {vitals.guidance}, approve {vitals.approve}",
            "Doing": pulse.doing or "Nothing",
            "Context": vitals and meter(vitals.used, vitals.window, 10),
            "Prompt": prefill
            and f"{prefill.cached:,} cached, {prefill.total - prefill.cached:,} new",
            "Speed": pulse.speed and f"{pulse.speed:.1f} tokens a second",
        }
        self.show(
            *(
                Text.assemble(
                    (f"{label:9}", "dim"), v if isinstance(v, Text) else one_line(str(v or "-"))
                )
                for label, v in rows.items()
            )
        )
