"""Ordering the local models for a turn by one figure: seconds of waiting, plus fines."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from stilts.core.events import ModelEntry
from stilts.models.probe import Profile
from stilts.models.routing.demand import Demand

_SMALLEST_SUITABLE = 0.7e9
_SHORTEST_SUITABLE_WINDOW = 4096
_ENOUGH_PARAMETERS, _ENOUGH_WHEN_HARD = 4e9, 8e9
_CLEARLY_LARGER = 1.25

# Each fine is in seconds: how long a user might wait to be rid of that shortcoming.
_FINE_A_HALVING = 60
_FINE_CANNOT_STEER = 60
_FINE_CANNOT_THINK = 30
_FINE_MUST_COMPACT = 120
_FINE_A_SWAP = 10

_REPLY_TOKENS = 200
_LOADED_BYTES_A_SECOND = 500e6
# Tokens a second times parameters, where no model has been probed: a 4B reads 250 and writes 25.
_USUAL_PREFILL, _USUAL_DECODE = 1000e9, 100e9


def can_be_picked(entry: ModelEntry) -> bool:
    return entry.location == "local" and not (entry.unavailable or entry.manual_only)


def is_suitable(entry: ModelEntry) -> bool:
    """Able to do real work. A server that withholds a figure has the benefit of the doubt."""
    return (
        can_be_picked(entry)
        and not 0 < entry.parameters < _SMALLEST_SUITABLE
        and not 0 < entry.context_window < _SHORTEST_SUITABLE_WINDOW
    )


@dataclass(frozen=True)
class Ranking:
    entries: Sequence[ModelEntry]
    profiles: Mapping[str, Profile]
    context_window: int
    """The setting, which no model's window exceeds."""

    def best_first(self, demand: Demand, current: str = "") -> list[ModelEntry]:
        """`current` is the model that has read the conversation so far."""

        def order(entry: ModelEntry) -> tuple[bool, bool, float]:
            seconds = self._wait(entry, demand, current) + self._fines(entry, demand)
            return demand.new_tokens > self._window(entry), not is_suitable(entry), seconds

        return sorted(filter(can_be_picked, self.entries), key=order)

    def larger_than(self, current: str, demand: Demand) -> list[ModelEntry]:
        """Another quantisation of the same weights is not larger."""
        size = max((_parameters(e) for e in self.entries if e.name == current), default=math.inf)
        ranked = self.best_first(demand, current)
        return [entry for entry in ranked if entry.parameters >= size * _CLEARLY_LARGER]

    def _wait(self, entry: ModelEntry, demand: Demand, current: str) -> float:
        prefill, decode = self._speeds(entry)
        if entry.name == current:
            return demand.new_tokens / prefill + _REPLY_TOKENS / decode
        loading = 0 if entry.running else entry.size / _LOADED_BYTES_A_SECOND
        return _FINE_A_SWAP + loading + demand.tokens / prefill + _REPLY_TOKENS / decode

    def _fines(self, entry: ModelEntry, demand: Demand) -> float:
        enough = _ENOUGH_WHEN_HARD if demand.hard else _ENOUGH_PARAMETERS
        profile = self.profiles.get(entry.name)
        steers = profile.can_steer if profile else "tools" in entry.capabilities
        return (
            _FINE_A_HALVING * max(math.log2(enough / _parameters(entry)), 0)
            + _FINE_CANNOT_STEER * (demand.tools and not steers)
            + _FINE_CANNOT_THINK * (demand.thinking and "thinking" not in entry.capabilities)
            + _FINE_MUST_COMPACT * (demand.tokens > self._window(entry))
        )

    def _speeds(self, entry: ModelEntry) -> tuple[float, float]:
        """As probed, or else scaled by size from the models that were."""
        probed = {
            each.name: (profile.prefill_per_second, profile.decode_per_second, _parameters(each))
            for each in filter(can_be_picked, self.entries)
            if (profile := self.profiles.get(each.name))
            and min(profile.prefill_per_second, profile.decode_per_second) > 0
        }
        if entry.name in probed:
            return probed[entry.name][:2]
        known = list(probed.values()) or [(_USUAL_PREFILL, _USUAL_DECODE, 1)]
        return (
            median(prefill * size for prefill, _, size in known) / _parameters(entry),
            median(decode * size for _, decode, size in known) / _parameters(entry),
        )

    def _window(self, entry: ModelEntry) -> int:
        return min(entry.context_window or self.context_window, self.context_window)


def _parameters(entry: ModelEntry) -> float:
    return entry.parameters if entry.parameters > 0 else _ENOUGH_PARAMETERS
