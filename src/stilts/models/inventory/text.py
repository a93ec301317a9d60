"""The inventory in words, for front ends that have only lines of text."""

from collections.abc import Iterator
from itertools import groupby

from stilts.core.events import ModelEntry, ModelsListed
from stilts.models.probe import Profile
from stilts.models.routing.ranking import is_suitable
from stilts.runtime.machine import size_text


def table(listed: ModelsListed) -> str:
    rows = [cells(entry, listed.pinned) for entry in listed.models]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    paired = zip(listed.models, rows, strict=True)
    for location, group in groupby(paired, lambda pair: pair[0].location):
        lines.append(location.capitalize())
        for entry, row in group:
            padded = (cell.ljust(n) for cell, n in zip(row, widths, strict=True) if n)
            lines.append(f"  {'  '.join(padded)}".rstrip())
            lines += [f"    Unavailable. {entry.unavailable}"] if entry.unavailable else []
    return "\n".join(lines)


def remarks(listed: ModelsListed) -> Iterator[str]:
    yield from listed.problems
    if not any(map(is_suitable, listed.models)):
        pulls = " or ".join(f"`stilts models pull {name}`" for name in listed.suggested)
        yield f"For a local model that suits this machine: {pulls}."


def details(entry: ModelEntry, profile: Profile | None) -> str:
    facts = {
        "name": entry.name,
        "location": ", at ".join(filter(None, (entry.location, entry.destination))),
        "server": f"{entry.server} {entry.url}".strip(),
        "path": entry.path,
        "architecture": entry.architecture,
        "parameters": _parameters(entry),
        "quant": entry.quant,
        "size": entry.size and size_text(entry.size),
        "context window": _window(entry),
        "capabilities": ", ".join(entry.capabilities),
        "state": ", ".join(_states(entry, "")),
        "unavailable": entry.unavailable,
    }
    return _aligned(facts | (_measures(profile) if profile else {}))


def unloaded(names: list[str]) -> str:
    return f"Unloaded {', '.join(names)}." if names else "There was nothing to unload."


def probe_report(profile: Profile) -> str:
    return _aligned({"model": profile.model} | _measures(profile))


def _measures(profile: Profile) -> dict[str, object]:
    return {
        "tool calls": profile.calls,
        "edits": profile.edits,
        "constraints": profile.constraints,
        "prefill": f"{profile.prefill_per_second:g} tokens a second",
        "decode": f"{profile.decode_per_second:g} tokens a second",
        "auto guidance": "free" if profile.can_steer else "guided",
    }


def _aligned(facts: dict[str, object]) -> str:
    return "\n".join(f"{label:15} {value}" for label, value in facts.items() if value)


def cells(entry: ModelEntry, pinned: str) -> tuple[str, ...]:
    return (
        entry.name,
        _parameters(entry),
        size_text(entry.size) if entry.size else "",
        _window(entry),
        " ".join(name for name in entry.capabilities if name != "completion"),
        f"at {entry.destination}" if entry.destination else "",
        ", ".join(_states(entry, pinned)),
    )


def _states(entry: ModelEntry, pinned: str) -> list[str]:
    states = {
        f"running in {size_text(entry.memory)}" if entry.memory else "running": entry.running,
        "pinned": entry.name == pinned,
        "manual only": entry.manual_only,
    }
    return [state for state, holds in states.items() if holds]


def _parameters(entry: ModelEntry) -> str:
    count = entry.parameters
    return f"{count / 1e9:.1f}B" if count >= 999.5e6 else f"{count / 1e6:.3g}M" if count else ""


def _window(entry: ModelEntry) -> str:
    return f"{entry.context_window:,} tokens" if entry.context_window else ""
