"""The child process of `jobs`. It writes its reports as lines of JSON."""

import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from faster_whisper import WhisperModel
from faster_whisper.transcribe import Word

from stilts.core.errors import StiltsError, ToolError
from stilts.knowledge.media import conversion
from stilts.knowledge.media.sound import open_sound
from stilts.knowledge.media.transcript import Cue, clock

# Whisper's spectrogram of a whole lecture would take gigabytes.
_STRETCH_SECONDS = 300
_SILENCE_SECONDS = 2
_SHORTFALL = 0.1


def convert(source: str, target: str) -> None:
    conversion.convert(Path(source), Path(target))


def transcribe(
    path: str, start: float, language: str, model: str, device: str, threads: int
) -> None:
    whisper = WhisperModel(model, device, compute_type="auto", cpu_threads=threads)
    if language and language not in whisper.supported_languages:
        known = ", ".join(sorted(whisper.supported_languages))
        raise ToolError(f"This Whisper model has no language {language!r}. It has: {known}.")
    heard = start
    with open_sound(Path(path)) as sound:
        for stretch in sound.stretches(_STRETCH_SECONDS, start):
            segments, found = whisper.transcribe(
                stretch.samples,
                language or None,
                vad_filter=True,  # It invents words for silence.
                word_timestamps=True,  # A segment's own times take in the silence around it.
                condition_on_previous_text=False,  # One mistake would be repeated for minutes.
            )
            for segment in segments:
                language = found.language
                for cue in _cues(segment.words, stretch.start):
                    _report(cue=cue.model_dump(), language=language)
            _report(heard=(heard := stretch.end))
        if sound.is_damaged:
            _report(note="Parts of the file are damaged, and were left out.")
        if heard < sound.seconds * (1 - _SHORTFALL) - 1:
            _report(note=f"The sound ends at {clock(heard)} of a stated {clock(sound.seconds)}.")


def _cues(words: Sequence[Word], offset: float) -> Iterator[Cue]:
    first = 0
    for after, word in enumerate(words, 1):
        if after == len(words) or words[after].start - word.end > _SILENCE_SECONDS:
            if text := "".join(each.word for each in words[first:after]).strip():
                yield Cue(start=offset + words[first].start, end=offset + word.end, text=text)
            first = after


def _report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    except StiltsError as error:
        _report(error=str(error))
