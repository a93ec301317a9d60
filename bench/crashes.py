"""Killing Stilts at random points, and checking that nothing is lost or left half written.

    uv run python bench/crashes.py [--kills 1000] [--seed 1]

A forked child runs one session without end. A scripted model has it rewrite eight files in one
batch, stream a long answer and compact. The parent kills it, then checks the store and the files.
"""

import argparse
import asyncio
import itertools
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.events import Event, Notice
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Capabilities, Reply, TextDelta

NAMES = [f"part{n}.txt" for n in range(8)]
PHASES = {
    "an edit": ("tool_started", "tool_finished"),
    "streaming": ("tool_finished", "run_finished"),
    "compaction": ("run_finished", "command_finished"),
}
"""The events between which each kind of work lies."""
KILLS_A_SESSION = 10


def text_of(version: int) -> str:
    return f"version {version}\n" + "filler\n" * 2_000 + "end\n"


class Script:
    name = "script"
    capabilities = Capabilities(context_window=16_384, native_calls=True)

    def __init__(self, root: Path) -> None:
        self._root = root

    async def stream(self, request):
        asked = [m.text for m in request.messages if m.role == "user" and not m.from_harness]
        if request.messages[-1].role == "user" and request.messages[-1].text == asked[-1]:
            version = int((self._root / NAMES[0]).read_text().split()[1])
            change = {"action": "replace", "old": f"version {version}\n"}
            change["new"] = f"version {version + 1}\n"
            arguments = {"changes": [change | {"path": name} for name in NAMES]}
            call = ToolCall(name="batch_edit", arguments=arguments)
            yield Reply(Message.assistant(calls=(call,)))
            return
        words = [f"word{n} " for n in range(400)]
        for word in words:
            await asyncio.sleep(0)
            yield TextDelta(word)
        yield Reply(Message.assistant("".join(words)))

    async def count(self, request):
        return None


async def work(launch: Launch, pipe: int, label: str, phase: str) -> None:
    def tell(event: Event) -> None:
        if event.type in PHASES[phase]:
            os.write(pipe, b"now\n")

    async def connect():
        return Script(launch.directory)

    aids_off = {"agent.without": ["working-set", "recall", "summary"]}
    async with open_session(launch, tell, guidance="free", **aids_off) as session:
        session.connect = connect
        for turn in itertools.count():
            finished = await session.run(Prompt(text=(text := f"Turn {label}.{turn}")))
            assert finished.status == "done", finished
            os.write(pipe, f"{text}\n".encode())
            assert (await session.command("/compact")).status == "done"


def kill_once(launch: Launch, label: str, phase: str, share: float) -> list[str]:
    """Time the phase in one turn, and kill that far into the next. Gives the finished prompts."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            asyncio.run(work(launch, writing, label, phase))
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as told:
        lines, times = [], []
        for _ in range(3):
            lines += itertools.takewhile(lambda line: line != "now\n", told)
            times.append(time.monotonic())
        time.sleep((times[1] - times[0]) * share)
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL, "The child failed by itself."
        return [line.strip() for line in (*lines, *told) if line != "now\n"]


def versions(root: Path) -> set[int]:
    texts = [(root / name).read_text() for name in NAMES]
    assert all(text == text_of(int(text.split()[1])) for text in texts), "A file is torn."
    return {int(text.split()[1]) for text in texts}


async def reopen(launch: Launch) -> tuple[str, set[str], bool]:
    """The session's id, all that the user has said in it, and whether an edit was taken back."""
    events: list[Event] = []
    async with open_session(launch, events.append) as session:
        said = {message.text for message in session.log.transcript if message.role == "user"}
        return session.info.id, said, any(isinstance(event, Notice) for event in events)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, counts = random.Random(options.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        os.environ["STILTS_HOME"], root = home, Path(folder).resolve()
        for name in NAMES:
            (root / name).write_text(text_of(0))
        for kill in range(options.kills):
            if kill % KILLS_A_SESSION == 0:
                launch = Launch(root, resume_id=asyncio.run(reopen(Launch(root)))[0])
                acknowledged: set[str] = set()
            kind = chance.choice(list(PHASES))
            acknowledged |= {*kill_once(launch, str(kill), kind, chance.random())}
            was_mixed = len(versions(root)) > 1
            _, said, took_back = asyncio.run(reopen(launch))
            assert acknowledged <= said, f"Lost: {acknowledged - said}"
            assert len(versions(root)) == 1, "A batch is still half made."
            assert sorted(path.name for path in root.iterdir()) == NAMES, "A stray file is left."
            counts.update([f"kills in {kind}", *["batches half made"] * was_mixed])
            counts.update(["edits taken back"] * took_back)
    print(f"{options.kills} kills, and nothing lost:", dict(sorted(counts.items())))


if __name__ == "__main__":
    main()
