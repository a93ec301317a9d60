"""The memory estimate beside the memory that the server really takes. It needs Linux.

    uv run python bench/vram.py MODEL [MODEL ...] [--windows 2048 8192] [--binary LLAMA_SERVER]

Each row starts a server and answers one prompt. `needed` is the peak resident memory with
`runtime.mmap = false`, where every byte is the server's own. `resident` is the same peak at the
default settings. It also counts the pages of the mapped file that the server has copied, which the
system drops when it wants the room, so it is compared with the estimate's total plus `mapped`.
"""

import argparse
import asyncio
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from stilts.app.runtime import find_subject
from stilts.app.settings import Config
from stilts.models.connection import Connection, at
from stilts.runtime.planning.plan import plan
from stilts.runtime.settings import RuntimeSettings
from stilts.runtime.subject import Subject

ONE_BATCH = 128


async def peak(subject: Subject, tokens: int) -> int:
    server = subject.server
    lease = server.lease(subject.name, subject.path, subject.context_window, lambda event: None)
    try:
        body = {"prompt": list(range(1000, 1000 + tokens)), "n_predict": 2}
        await Connection(lease).fetch(at("/completion"), body)
        status = Path(f"/proc/{(await server.status()).pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024
    finally:
        await server.stop()


def compared(expected: int, measured: int) -> str:
    return f"{expected / 1e6:9,.0f}{measured / 1e6:9,.0f}{expected / measured - 1:+8.1%}"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", help="installed models or GGUF files")
    parser.add_argument("--windows", type=int, nargs="+", default=[2048, 8192])
    parser.add_argument("--tokens", type=int, default=ONE_BATCH, help="the prompt's length")
    parser.add_argument("--binary", default="", help="a llama-server, in place of the embedded one")
    options = parser.parse_args()
    settings = RuntimeSettings(binary=options.binary, gpu_layers=0)
    unmapped = settings.model_copy(update={"mmap": False})
    print(f"{'MB':36}{'window':>7} estimate   needed   error + mapped resident   error")
    for name in options.models:
        for window in options.windows:
            with tempfile.TemporaryDirectory() as home:
                found = find_subject(Config(context_window=window, runtime=settings), name)
                subject = replace(found, home=Path(home))
                planned = plan(subject)
                need = planned.need
                needed = await peak(replace(subject, settings=unmapped), options.tokens)
                resident = await peak(subject, options.tokens)
            print(
                f"{subject.path.stem:36}{planned.context_window:7}{compared(need.total, needed)}"
                f"{compared(need.total + need.file_copy, resident)}",
                flush=True,
            )


if __name__ == "__main__":
    asyncio.run(main())
