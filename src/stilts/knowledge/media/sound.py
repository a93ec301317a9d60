"""The sound of an audio or video file, a few minutes at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from stilts.core.errors import ToolError

RATE = 16_000

# FFmpeg goes by content, and a playlist under another name could lead it to any file or host.
_CONTAINERS = "aac,ac3,aiff,amr,asf,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav"
_ONLY_THIS_FILE = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
_GAP_SECONDS = 1
_HUSH = RATE // 4

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class Stretch:
    start: float
    samples: Samples

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / RATE


class Sound:
    def __init__(self, container: InputContainer) -> None:
        self.is_damaged = False
        """Some of what has been read so far could not be decoded."""
        self._container = container
        tracks = container.streams.audio
        default = av.stream.Disposition.default
        self._track = next((track for track in tracks if track.disposition & default), tracks[0])

    @property
    def seconds(self) -> float:
        """What the file claims, or 0 if it does not say."""
        return (self._container.duration or 0) / av.time_base

    def stretches(self, seconds: float, start: float = 0) -> Iterator[Stretch]:
        """Mono at `RATE`. Each ends at a quiet moment, so that no word is cut in two."""
        held: list[Samples] = []
        first, count = start, 0
        for piece in self._pieces():
            if piece.end <= start:
                continue
            if held and piece.start - first - count / RATE > _GAP_SECONDS:
                yield Stretch(first, np.concatenate(held))
                held, count = [], 0
            first = first if held else piece.start
            held.append(piece.samples)
            count += len(piece.samples)
            if count >= seconds * RATE:
                samples = np.concatenate(held)
                cut = _quietest(samples)
                yield Stretch(first, samples[:cut])
                held, first, count = [samples[cut:]], first + cut / RATE, count - cut
        if held:
            yield Stretch(first, np.concatenate(held))

    def _pieces(self) -> Iterator[Stretch]:
        """Timed as a player would: the sound may begin after the picture, or have holes."""
        origin, now = (self._container.start_time or 0) / av.time_base, 0.0
        for _, frames in groupby(self._frames(), lambda f: (f.format.name, f.layout.name, f.rate)):
            resampler = av.AudioResampler("s16", "mono", RATE)
            for frame in chain(frames, [None]):
                if frame and frame.time is not None and frame.time - origin > now + _GAP_SECONDS:
                    now = frame.time - origin
                for mono in resampler.resample(frame):
                    piece = Stretch(now, mono.to_ndarray()[0].astype(np.float32) / 2**15)
                    now = piece.end
                    yield piece

    def _frames(self) -> Iterator[av.AudioFrame]:
        try:
            for packet in self._container.demux(self._track):
                try:
                    yield from self._track.decode(packet)
                except av.InvalidDataError:
                    self.is_damaged = True
        except av.FFmpegError:
            self.is_damaged = True


@contextmanager
def open_sound(path: Path) -> Iterator[Sound]:
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=_ONLY_THIS_FILE, metadata_errors="ignore") as held,
        ):
            if not held.streams.audio:
                raise ToolError(f"{path.name} has no sound track.")
            yield Sound(held)
    except (av.FFmpegError, OSError) as error:
        raise ToolError(
            f"{path.name} is corrupt, or is not audio or video. Export it again, as MP3 or MP4."
        ) from error


def _quietest(samples: Samples) -> int:
    """The middle of the quietest moment in the last tenth."""
    moments = max(len(samples) // 10 // _HUSH, 1)
    first = len(samples) - moments * _HUSH
    loudness = np.abs(samples[first:]).reshape(moments, _HUSH).sum(axis=1)
    return first + int(loudness.argmin()) * _HUSH + _HUSH // 2
