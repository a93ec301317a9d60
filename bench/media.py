"""Transcribing a recording with Stilts, beside faster-whisper given the whole file at once.

    uv run python bench/media.py RECORDING [--model openai/whisper-small]

Both use the same converted model, options and threads. Each runs in a new process, and its memory
is the peak of that process and its children together.
"""

import argparse
import asyncio
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from stilts.app.home import home
from stilts.knowledge.media.reading import MediaReader
from stilts.knowledge.media.settings import MediaSettings
from stilts.knowledge.media.whispers import Whisper
from stilts.runtime.machine import this_machine
from stilts.runtime.settings import RuntimeSettings


def ignore(event: object) -> None:
    pass


def stilts(path: Path, model: Path, state: Path) -> None:
    reader = MediaReader(MediaSettings(model=str(model)), RuntimeSettings(), home(), state)
    cues = asyncio.run(reader.transcript(path, ignore)).cues
    print(f"{sum(len(cue.text.split()) for cue in cues):7,} words", end="", flush=True)


def plain(path: Path, model: Path, state: Path) -> None:
    from faster_whisper import WhisperModel

    whisper = WhisperModel(str(model), "cpu", compute_type="auto", cpu_threads=this_machine().cores)
    segments, _ = whisper.transcribe(
        str(path), vad_filter=True, word_timestamps=True, condition_on_previous_text=False
    )
    print(f"{sum(len(each.text.split()) for each in segments):7,} words", end="", flush=True)


def measure(name: str, method: Callable[..., None], *arguments: Path) -> None:
    print(f"{name:16}", end="", flush=True)
    process = multiprocessing.get_context("spawn").Process(target=method, args=arguments)
    began, peak = time.monotonic(), 0
    process.start()
    while process.is_alive():
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children())))
        process.join(0.1)
    print(f"{time.monotonic() - began:9.1f} s{peak / 1e6:8,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--model", default=MediaSettings().model)
    options = parser.parse_args()
    model = asyncio.run(Whisper(options.model, home(), RuntimeSettings().hub_url).folder(ignore))
    with tempfile.TemporaryDirectory() as state:
        for name, method in (
            ("faster-whisper", plain),
            ("Stilts", stilts),
            ("Stilts again", stilts),
        ):
            measure(name, method, options.recording, model, Path(state))


if __name__ == "__main__":
    main()
