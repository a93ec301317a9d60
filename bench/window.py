"""A long session on the real server with a window of 8,192 tokens.

    uv run python bench/window.py [--model REF] [--turns 100]

It counts the free loop's first request, then goes on for many turns. As in cache.py, the server
reads every prompt while a script makes the calls. At the end the session is compacted, and the
model itself is asked what the goal was and which file was changed.
"""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

from cache import SETTINGS, Steered
from overhead import model_file

from stilts.app.home import home
from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.events import CacheMiss, Compacted, Event
from stilts.core.messages import Message, ToolCall
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings

GOAL = "Move the shop's prices from pounds to euros."
CHANGED = "currency.py"
QUESTIONS = ("What is the goal of our work?", "Which file has been changed so far?")


def step(name: str, **arguments: str) -> list[Message]:
    call = ToolCall(name=name, arguments=arguments)
    return [Message.assistant(calls=(call,)), Message.assistant("That is in order.")]


async def converse(folder: Path, settings: dict[str, object], turns: int) -> None:
    (folder / CHANGED).write_text("UNIT = 'GBP'\n")
    for n in range(turns):
        (folder / f"part{n}.py").write_text("".join(f"rate{k} = {n}\n" for k in range(12)))
    events: list[Event] = []
    async with open_session(Launch(folder), events.append, **settings) as session:
        real = await session.connect()
        model = Steered(real)

        async def connect() -> Steered:
            return model

        session.connect = connect
        model.script = step("edit_file", path=CHANGED, old="GBP", new="EUR")
        ends = [await session.run(Prompt(text=GOAL))]
        for n in range(turns - 1):
            model.script = step("read_file", path=f"part{n}.py")
            ends.append(await session.run(Prompt(text=f"Look over the rates of part {n}.")))
        sizes = [usage.prompt_tokens for usage in model.usages]
        prompt = "\n".join(message.text for message in session.log.messages)
        count = {kind: sum(isinstance(e, kind) for e in events) for kind in (Compacted, CacheMiss)}
        print(
            f"First request: {sizes[0]:,} tokens, with {len(session.setup.request().tools)} tools"
        )
        print(f"{sum(end.status == 'done' for end in ends)} of {turns} turns done")
        print(f"Largest request: {max(sizes):,} of {model.capabilities.context_window:,} tokens")
        print(f"Compactions: {count[Compacted]}; cache misses: {count[CacheMiss]}")
        print(f"The last prompt has the goal: {GOAL in prompt}; the file: {CHANGED in prompt}")
    async with open_session(
        Launch(folder, resume=True), events.append, **settings | {"sampling.max_tokens": 80}
    ) as session:
        print((await session.command("/compact")).content)
        for question in QUESTIONS:
            print(f"{question}\n  {(await session.run(Prompt(text=question))).content}")


async def measure(folder: Path, settings: dict[str, object], turns: int) -> None:
    try:
        await converse(folder, settings, turns)
    finally:
        await EmbeddedServer(home(), RuntimeSettings()).stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--turns", type=int, default=100)
    options = parser.parse_args()
    model = asyncio.run(model_file(options.model))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["STILTS_HOME"] = str(Path(scratch, "home"))
        (folder := Path(scratch, "project")).mkdir()
        settings = SETTINGS | {"model": str(model), "sampling.max_tokens": 1}
        asyncio.run(measure(folder, settings, options.turns))


if __name__ == "__main__":
    main()
