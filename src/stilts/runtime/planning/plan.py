"""What `stilts vram` reports: the estimate, the free memory and a proposal."""

import json
from dataclasses import dataclass

from stilts.runtime.gpus import Gpu, usable_gpus
from stilts.runtime.machine import free_memory, size_text
from stilts.runtime.planning.anatomy import read_anatomy
from stilts.runtime.planning.estimate import Estimate, estimate
from stilts.runtime.planning.proposal import Proposal, propose
from stilts.runtime.planning.room import Room, gpu_room, vacated
from stilts.runtime.programs import own_program
from stilts.runtime.subject import Subject


@dataclass(frozen=True)
class Plan:
    model: str
    context_window: int
    need: Estimate
    room: Room
    gpus: list[Gpu]
    fits: bool
    proposal: Proposal | None
    """None if it fits, or if nothing would make it."""
    rpc: bool

    def __str__(self) -> str:
        need, room = self.need, self.room
        rows = [
            ("weights", need.weights, ""),
            ("cache", need.cache, ""),
            ("buffers", need.buffers, ""),
            ("total", need.total, "" if room.gpu else f"of {size_text(room.host)} free"),
        ]
        if room.gpu:
            names = ", ".join(gpu.name for gpu in self.gpus)
            rows.append(("GPU", need.on_gpu, f"of {size_text(room.gpu)} usable on {names}"))
            rows.append(("system", need.on_host, f"of {size_text(room.host)} free"))
        if need.growth:
            rows.append(("later", need.growth, "more at most, for earlier prompts"))
        if need.file_copy:
            rows.append(("mapped", need.file_copy, "more may look resident, but makes way"))
        table = (f"  {name:8}{size_text(size):>9}  {note}".rstrip() for name, size, note in rows)
        title = f"{self.model} with {self.context_window:,} tokens:"
        rpc = ["The memory of RPC workers is not counted."] * self.rpc
        return "\n".join((title, *table, *rpc, self._verdict()))

    def _verdict(self) -> str:
        if self.fits:
            return "It fits."
        if not self.proposal:
            return "It does not fit with any settings. Choose a smaller model or quantisation."
        lines = (f"  {key} = {json.dumps(value)}" for key, value in self.proposal.changes.items())
        total = size_text(self.proposal.need.total)
        return "\n".join((f"It does not fit. It would, in {total}, with these settings:", *lines))


def plan(subject: Subject) -> Plan:
    """The memory of the running server counts as free, since this model would replace it."""
    model, settings = read_anatomy(subject.path), subject.settings
    held = subject.server.held()
    gpus = vacated(usable_gpus(own_program(settings)), held.gpu)
    on_gpus = gpu_room(gpus, settings) if settings.gpu_layers != 0 else 0
    room = Room(free_memory() + held.host, on_gpus)
    window = model.window(subject.context_window)
    need = estimate(model, window, settings, gpu=room.gpu > 0)
    proposal = None if room.holds(need) else propose(model, window, settings, room)
    return Plan(
        subject.name, window, need, room, gpus, room.holds(need), proposal, bool(settings.rpc)
    )
