"""Experiments on the managed server: how it is started, and how fast it then is."""

import os
import shlex
import subprocess
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Emit, Progress
from stilts.models.connection import Connection, Json, at
from stilts.runtime.desk import Desk
from stilts.runtime.gpus import usable_gpus
from stilts.runtime.launching import launch_for, server_command
from stilts.runtime.planning.anatomy import read_anatomy
from stilts.runtime.programs import own_program
from stilts.runtime.subject import Subject
from stilts.runtime.tuning import as_parameters

# About as long as a session's first request.
_PROMPT_TOKENS = 512
_REPLY_TOKENS = 32
_PROSE = "The function reads each line of the file, checks it, and returns a list of errors. "
_SWEEP_STEPS = 4


@dataclass(frozen=True)
class Timing:
    load_seconds: float
    first_token_seconds: float
    """From the end of the load."""
    prompt_tokens: int
    prefill_rate: float
    decode_rate: float

    def __str__(self) -> str:
        return (
            f"load {self.load_seconds:.1f} s, first token {self.first_token_seconds:.1f} s later; "
            f"{self.prompt_tokens} prompt tokens at {self.prefill_rate:.1f}/s, "
            f"reply at {self.decode_rate:.1f}/s"
        )


def launch_line(subject: Subject) -> str:
    """Without the address and the key, which are made anew for each start."""
    window = read_anatomy(subject.path).window(subject.context_window)
    launch = launch_for(subject.path, window, subject.settings)
    if command := server_command(launch, Desk(subject.home / "runtime")):
        return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)
    tuned = as_parameters(launch.tuning, gpu=bool(usable_gpus(None)))
    parameters = {"model.path": launch.path, "n_ctx": window} | tuned
    return "\n".join(("embedded server", *(f"  {k} = {v}" for k, v in parameters.items())))


async def first_request(subject: Subject, emit: Emit) -> Timing:
    """Restarts the server, so that nothing is cached but the model's file."""
    server = subject.server
    lease = server.lease(subject.name, subject.path, subject.context_window, emit)
    length = min(_PROMPT_TOKENS, read_anatomy(subject.path).window(subject.context_window) // 2)
    await server.retire()
    began = time.perf_counter()
    async with lease():
        load, connection = time.perf_counter() - began, Connection(lease)
        words = await connection.fetch(at("/tokenize"), {"content": _PROSE * 64})
        body = {
            "prompt": words["tokens"][:length],
            "n_predict": _REPLY_TOKENS,
            "ignore_eos": True,
            "cache_prompt": False,
            "stream": True,
        }
        emit(Progress(content="Timing a request"))
        began, first = time.perf_counter(), 0.0
        timings: Json = {}
        async with aclosing(connection.stream(at("/completion"), body)) as chunks:
            async for chunk in chunks:
                first = first or time.perf_counter() - began
                timings = chunk.get("timings") or timings
    if not timings:
        raise ModelError("The server reported no timings. Update llama.cpp.")
    rates = (timings.get(key) or 0 for key in ("prompt_per_second", "predicted_per_second"))
    return Timing(load, first, timings["prompt_n"], *rates)


async def moe_sweep(subject: Subject, counts: Sequence[int], emit: Emit) -> str:
    """Times each count of layers whose experts stay on the CPU, and names the fastest."""
    settings, lines, rates = subject.settings, [], {}
    try:
        for count in _counts(subject, counts):
            # Left to fit the model, llama.cpp would move more experts than the count.
            trial = settings.model_copy(update={"cpu_experts": count, "fit": False})
            try:
                timing = await first_request(replace(subject, settings=trial), emit)
            except ModelError as error:
                lines.append(f"cpu_experts = {count}: {error}")
                continue
            lines.append(f"cpu_experts = {count}: {timing}")
            rates[count] = timing.decode_rate
    finally:
        if rates:
            await subject.server.retire()
    if not rates:
        raise ModelError(f"No count would load. With {lines[-1]}")
    best = max(rates, key=rates.__getitem__)
    return "\n".join((*lines, f"Replies are fastest with runtime.cpu_experts = {best}."))


def _counts(subject: Subject, wanted: Sequence[int]) -> list[int]:
    if not (most := read_anatomy(subject.path).expert_layers):
        raise UsageError(f"{subject.name} has no experts. Use the first-request probe.")
    if not all(0 <= count <= most for count in wanted):
        raise UsageError(f"{subject.name} has experts in {most} layers. Give counts up to that.")
    if not (wanted or subject.settings.rpc or usable_gpus(own_program(subject.settings))):
        raise UsageError("No GPU is in use, so every expert is on the CPU. See `stilts doctor`.")
    return sorted(set(wanted) or {most * step // _SWEEP_STEPS for step in range(_SWEEP_STEPS + 1)})
