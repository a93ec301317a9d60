"""Tools for what a model should not guess: sums, and the time."""

import re
from datetime import datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.messages import Frozen
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.arithmetic import evaluate
from stilts.tools.context import ToolContext
from stilts.tools.tool import tool

_OFFSET = re.compile(r"(?:utc|gmt)?([-+])(1[0-4]|0?\d)(?::?([0-5]\d))?")


class Moment(Frozen):
    iso: str
    timezone: str


@tool(Effect.READ)
def calculate(context: ToolContext, expression: str) -> ToolResult:
    """Do exact arithmetic, such as (2 + 3.5) * sqrt(16)."""
    result = evaluate(expression)
    rounded = "" if result.exact else " (rounded)"
    return ToolResult(f"{result.expression} = {result.value}{rounded}", result)


@tool(Effect.READ)
def get_datetime(
    context: ToolContext, timezone: Annotated[str, Field(description="like Asia/Tokyo")] = ""
) -> ToolResult:
    """Get the current date and time."""
    zone = _zone(timezone)
    now = datetime.now().astimezone(zone)
    moment = Moment(iso=now.isoformat(timespec="seconds"), timezone=str(now.tzinfo))
    return ToolResult(f"{now:%A}, {moment.iso} ({moment.timezone})", moment)


def _zone(name: str) -> tzinfo | None:
    """A zone by its name, its city or its offset. None is the machine's own."""
    from zoneinfo import ZoneInfo, available_timezones

    wanted = "_".join(name.lower().split())
    if wanted in ("", "local"):
        return None
    if offset := _OFFSET.fullmatch(wanted.replace("_", "")):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return fixed_zone(-shift if offset[1] == "-" else shift)
    for key in sorted(available_timezones(), key=lambda key: (len(key), key)):
        if f"/{key.lower()}".endswith(f"/{wanted}"):
            return ZoneInfo(key)
    raise ToolError(f"Unknown time zone {name[:60]!r}. Use one like Europe/Paris or UTC+2.")
