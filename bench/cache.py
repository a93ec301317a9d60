"""How much of a session's prompt the embedded server has to read twice.

    uv run python bench/cache.py [--model REF] [--turns 20] [--tokens 3000] [--runs 3]
                                 [--questions 3]

Turns: tokens prefilled over tokens new, in free-loop turns that each make a tool call. The server
reads every prompt and generates, but a script's replies go into the history in place of the
model's, so that every model makes the same calls. The server has not seen those replies, so they
count as new. A token is new if it is past the length of the request before.

Resuming: time from the prompt to the first text after a server restart, with the session's saved
slot and without it. The server is loaded before the clock starts.

Questions: the same for a guided question in a new session, with the playbooks' examples saved and
with saving turned off. They were saved while another question was answered.
"""

import argparse
import asyncio
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncGenerator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from overhead import WORDS, model_file

from stilts.app.home import home
from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.errors import StiltsError
from stilts.core.events import CacheMiss, Event, MessageDelta, ThinkingStreamed
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Delta, Model, Reply, Request, Slot, Usage
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings
from stilts.runtime.slots import SlotFiles

SETTINGS = {
    "guidance": "free",
    "think": "off",
    "context_window": 8192,
    "sampling.temperature": 0,
    "sampling.max_tokens": 8,
    "agent.max_nudges": 0,
}


class Steered:
    """Sends each request to the real model, and answers with the script's reply."""

    def __init__(self, model: Model) -> None:
        self.name, self.capabilities, self.count = model.name, model.capabilities, model.count
        self.script: list[Message] = []
        self.usages: list[Usage] = []
        self._model = model

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        *_, reply = [item async for item in self._model.stream(request)]
        if request.slot is Slot.MAIN:
            self.usages.append(reply.usage)
            said = self.script.pop(0) if self.script else Message.assistant("That is all.")
            reply = Reply(said, usage=reply.usage)
        yield reply


async def turns(folder: Path, settings: dict[str, object], count: int) -> None:
    for n in range(count):
        (folder / f"part{n}.py").write_text(f"LIMIT = {n}\n\n\ndef twice(x):\n    return 2 * x\n")
    events: list[Event] = []
    async with open_session(Launch(folder), events.append, **settings) as session:
        model = Steered(await session.connect())

        async def connect() -> Steered:
            return model

        session.connect = connect
        for n in range(count):
            call = ToolCall(name="read_file", arguments={"path": f"part{n}.py"})
            model.script = [Message.assistant(calls=(call,)), Message.assistant(f"It is {n}.")]
            finished = await session.run(Prompt(text=f"What is the limit of part number {n}?"))
            if finished.status != "done":
                sys.exit(f"Turn {n + 1} ended as {finished.status}.")
    sizes = [usage.prompt_tokens for usage in model.usages]
    new = sum(max(0, later - earlier) for earlier, later in pairwise([0, *sizes]))
    prefilled = sum(sizes) - sum(usage.cached_tokens for usage in model.usages)
    print(f"{count} turns, {len(sizes)} requests, {new:,} new tokens")
    print(f"  prefilled        {prefilled:9,}  {prefilled / new:6.2f} times new")
    print(f"  with no cache    {sum(sizes):9,}  {sum(sizes) / new:6.2f} times new")
    print(f"  misses: {[e.reason for e in events if isinstance(e, CacheMiss)] or 'none'}")


async def first_text(launch: Launch, settings: dict[str, object], text: str) -> tuple[float, Usage]:
    """One turn on a server that has just started."""
    await EmbeddedServer(home(), RuntimeSettings()).stop()
    arrivals = []

    def sink(event: Event) -> None:
        if isinstance(event, MessageDelta | ThinkingStreamed):
            arrivals.append(time.perf_counter())

    async with open_session(launch, sink, **settings) as session:
        await session.connect()
        started = time.perf_counter()
        finished = await session.run(Prompt(text=text))
    if not arrivals:
        sys.exit("The model gave no text, so there is nothing to time. Try a larger one.")
    return arrivals[0] - started, Usage(**finished.usage.model_dump())


async def resuming(folder: Path, settings: dict[str, object], tokens: int, runs: int) -> None:
    launch = Launch(folder, no_tools=True)
    words = " ".join(random.Random(0).choices(WORDS, k=tokens))
    await first_text(launch, settings, f"Some words: {words}.\n\nWrite a story with them.")
    launch, timed = replace(launch, resume=True), {"restored": [], "cold": []}
    for _ in range(runs):
        timed["restored"].append(await first_text(launch, settings, "Write another story."))
        SlotFiles(home(), 0).clear()
        timed["cold"].append(await first_text(launch, settings, "Write another story."))
    compare("First text on resuming after a restart", timed)


async def questions(folder: Path, settings: dict[str, object], runs: int) -> None:
    (folder / "client.py").write_text("RETRIES = 4\nTIMEOUT_SECONDS = 30\n")
    launch, timed = Launch(folder), {"restored": [], "cold": []}
    await first_text(launch, settings, "How long is the timeout?")
    for _ in range(runs):
        for side, more in (("restored", {}), ("cold", {"runtime.slot_disk_mib": 0})):
            timed[side].append(await first_text(launch, settings | more, "How often do we retry?"))
    compare("First text of a guided answer after a restart", timed)


def compare(title: str, timed: dict[str, list[tuple[float, Usage]]]) -> None:
    print(f"{title}: median (lowest-highest) of {len(timed['cold'])} runs")
    medians = {}
    for side, results in timed.items():
        seconds = [each for each, _ in results]
        medians[side] = statistics.median(seconds)
        reuse = ", ".join(f"{u.cached_tokens:,} of {u.prompt_tokens:,}" for _, u in results)
        spread = f"({min(seconds):.2f}-{max(seconds):.2f})"
        print(f"  {side:9}{medians[side]:7.2f} s {spread}  cached: {reuse}")
    print(f"  {medians['cold'] / medians['restored']:.1f} times sooner")


async def measure(folder: Path, settings: dict[str, object], options: argparse.Namespace) -> None:
    try:
        if options.turns:
            # More tokens would stay cached, and lower the ratio where they match the script.
            await turns(folder, settings | {"sampling.max_tokens": 1}, options.turns)
        if options.runs:
            await resuming(folder, settings, options.tokens, options.runs)
        if options.questions:
            await questions(folder, settings | {"guidance": "guided"}, options.questions)
    finally:
        await EmbeddedServer(home(), RuntimeSettings()).stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--turns", type=int, default=20, help="0 skips the turns")
    parser.add_argument("--tokens", type=int, default=3000, help="words in the resumed session")
    parser.add_argument("--runs", type=int, default=3, help="0 skips the resuming")
    parser.add_argument("--questions", type=int, default=3, help="0 skips the questions")
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    model = asyncio.run(model_file(options.model))
    print(model.name)
    with tempfile.TemporaryDirectory() as folder:
        # A home of its own keeps the user's settings out, and their sessions and server intact.
        for name in [name for name in os.environ if name.startswith("STILTS_")]:
            del os.environ[name]
        os.environ["STILTS_HOME"] = str(Path(folder, "home"))
        (workspace := Path(folder, "workspace")).mkdir()
        settings = SETTINGS | {"model": str(model), "runtime.threads": options.threads}
        asyncio.run(measure(workspace, settings, options))


if __name__ == "__main__":
    try:
        main()
    except StiltsError as error:
        sys.exit(str(error))
