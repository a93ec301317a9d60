"""Prefill and decode speed through a Stilts session, beside the same server called directly.

    uv run python bench/overhead.py [--model REF] [--words 600] [--tokens 128] [--runs 5]

Both sides send the same prompt to the same embedded server, and are timed at the client: prefill
from the start of the request to the first text, decode from there to the end of the run.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from stilts.app.home import home
from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.errors import StiltsError
from stilts.core.events import Event, MessageDelta, Notice, ThinkingStreamed
from stilts.core.model import Usage
from stilts.models.reference import BareName, FileReference, HubReference, parse_reference
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.library import Library
from stilts.runtime.settings import RuntimeSettings

SYSTEM = "You are a storyteller."
WORDS = ["river", "stone", "lamp", "winter", "garden", "horse", "letter", "market", "bridge"]
WINDOW = 4096
# Without this, the server would bring a displaced prompt back from memory.
RUNTIME = RuntimeSettings(cache_ram_mib=0)


@dataclass(frozen=True)
class Timing:
    usage: Usage
    started: float
    first_text: float
    ended: float

    @property
    def prefill(self) -> float:
        new_tokens = self.usage.prompt_tokens - self.usage.cached_tokens
        return new_tokens / (self.first_text - self.started)

    @property
    def decode(self) -> float:
        return (self.usage.output_tokens - 1) / (self.ended - self.first_text)


async def directly(client: httpx.AsyncClient, system: str, prompt: str, tokens: int) -> Timing:
    body = {
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": prompt}],
        "stream": True,
        "temperature": 0,
        "max_tokens": tokens,
        "id_slot": 0,
    }
    started, first_text = time.perf_counter(), 0.0
    async with client.stream("POST", "/v1/chat/completions", json=body) as response:
        async for line in response.raise_for_status().aiter_lines():
            if line.startswith("data: {"):
                chunk = json.loads(line.removeprefix("data: "))
                delta = chunk["choices"][0]["delta"]
                if not first_text and (delta.get("content") or delta.get("reasoning_content")):
                    first_text = time.perf_counter()
    counts = chunk["timings"]
    usage = Usage(counts["cache_n"] + counts["prompt_n"], counts["cache_n"], counts["predicted_n"])
    return Timing(usage, started, first_text, time.perf_counter())


async def through_stilts(model: Path, folder: Path, prompt: str, tokens: int) -> Timing:
    """The first turn of a new session, which also pays for connecting to the server."""
    arrivals = []

    def sink(event: Event) -> None:
        event.to_json()
        if isinstance(event, MessageDelta | ThinkingStreamed):
            arrivals.append(time.perf_counter())

    settings = {
        "model": str(model),
        "system": SYSTEM,
        "context_window": WINDOW,
        "sampling.temperature": 0,
        "sampling.max_tokens": tokens,
        "runtime.cache_ram_mib": RUNTIME.cache_ram_mib,
        "agent.max_nudges": 0,
    }
    async with open_session(Launch(folder, no_tools=True), sink, **settings) as session:
        started = time.perf_counter()
        finished = await session.run(Prompt(text=prompt))
        ended = time.perf_counter()
    return Timing(Usage(**finished.usage.model_dump()), started, min(arrivals, default=0), ended)


def story_prompt(seed: int, words: int) -> str:
    listed = " ".join(random.Random(seed).choices(WORDS, k=words))
    return f"Some words: {listed}.\n\nNow write a long story about a sailor who comes home."


async def measure(model: Path, folder: Path, options: argparse.Namespace) -> list[list[Timing]]:
    """For each run, the direct timing and then Stilts's."""
    server = EmbeddedServer(home(), RUNTIME)
    try:
        async with (
            server.lease(str(model), model, WINDOW, announce)() as endpoint,
            httpx.AsyncClient(
                base_url=endpoint.url,
                # A socket for each request, as in Stilts: the server may close one after a stream.
                headers={"Authorization": f"Bearer {endpoint.api_key}", "Connection": "close"},
                transport=httpx.AsyncHTTPTransport(uds=endpoint.socket or None),
                timeout=None,
            ) as client,
        ):
            runs, seed = [], 0
            while len(runs) < options.runs:
                if (seed := seed + 1) > 3 * options.runs:
                    sys.exit("Too many replies were empty or repetitive. Lower --tokens.")
                prompt, pair = story_prompt(seed, options.words), {}
                for side in ("direct", "stilts")[:: -1 if len(runs) % 2 else 1]:
                    await directly(client, "Displace the cached prompt.", "Hello.", 1)
                    pair[side] = await (
                        directly(client, SYSTEM, prompt, options.tokens)
                        if side == "direct"
                        else through_stilts(model, folder, prompt, options.tokens)
                    )
                direct, stilts = pair["direct"], pair["stilts"]
                if direct.usage == stilts.usage and direct.usage.output_tokens > 1:
                    runs.append([direct, stilts])
                else:  # A guard stopped a reply that went round in circles.
                    print(f"Not comparable: {direct.usage}, {stilts.usage}", file=sys.stderr)
            return runs
    finally:
        await server.stop()


def announce(event: Event) -> None:
    if isinstance(event, Notice):
        print(event.content, file=sys.stderr)


async def model_file(reference: str) -> Path:
    library = Library(home(), RUNTIME)
    match parse_reference(reference):
        case FileReference(path):
            return path
        case HubReference(repo, quant):
            return (await library.pull(repo, quant, announce)).path
        case BareName(name, quant):
            return library.find(name, quant).path
    sys.exit("Name a model that the embedded server runs.")


def report(model: Path, runs: list[list[Timing]]) -> None:
    print(f"{model.name}, tokens a second: median (lowest-highest) of {len(runs)} runs")
    for field in ("prompt_tokens", "cached_tokens", "output_tokens"):
        print(f"{field.replace('_', ' ')}: {[getattr(run[0].usage, field) for run in runs]}")
    print(f"\n{'':8}{'direct':>24}{'through Stilts':>24}{'ratio':>8}")
    for phase in ("prefill", "decode"):
        sides = [[getattr(timing, phase) for timing in side] for side in zip(*runs, strict=True)]
        cells = (f"{statistics.median(s):.1f} ({min(s):.1f}-{max(s):.1f})".rjust(24) for s in sides)
        direct, stilts = map(statistics.median, sides)
        print(f"{phase:8}{''.join(cells)}{stilts / direct:8.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--words", type=int, default=600, help="length of the prompt")
    parser.add_argument("--tokens", type=int, default=128, help="most tokens in a reply")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    model = asyncio.run(model_file(options.model))
    with tempfile.TemporaryDirectory() as folder:
        # A home of its own keeps the user's settings out, and their sessions and last model intact.
        for name in [name for name in os.environ if name.startswith("STILTS_")]:
            del os.environ[name]
        os.environ["STILTS_HOME"] = str(Path(folder, "home"))
        (workspace := Path(folder, "workspace")).mkdir()
        report(model, asyncio.run(measure(model, workspace, options)))


if __name__ == "__main__":
    try:
        main()
    except StiltsError as error:
        sys.exit(str(error))
