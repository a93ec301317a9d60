"""Recordings, made for a test."""

import io
import shutil
import subprocess
import wave
from fractions import Fraction

import av
import numpy as np
import pytest

RATE = 48_000


def silence(seconds):
    return np.zeros(int(seconds * RATE), np.int16)


def tone(seconds):
    return (8000 * np.sin(np.arange(int(seconds * RATE)) * 2 * np.pi * 440 / RATE)).astype(np.int16)


def speech(text):
    program = shutil.which("espeak-ng") or pytest.skip("espeak-ng is not installed")
    command = [program, "-v", "en-us", "-s", "140", "--stdout", text]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as said:
        samples, rate = np.frombuffer(said.readframes(2**28), np.int16), said.getframerate()
    times = np.arange(0, len(samples), rate / RATE)
    return np.interp(times, np.arange(len(samples)), samples).astype(np.int16)


def record(path, *parts, codec="pcm_s16le", video=False, delay=0):
    """The sound begins `delay` seconds after the picture. With no parts, there is no sound."""
    with av.open(str(path), "w") as file:
        picture = file.add_stream("mpeg4", 1, width=16, height=16) if video else None
        track = file.add_stream(codec, RATE, layout="stereo") if parts else None
        if picture:
            file.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")) + picture.encode())
        if track:
            frame = av.AudioFrame.from_ndarray(np.concatenate(parts)[None], "s16", "mono")
            frame.rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), delay * RATE
            file.mux(track.encode(frame) + track.encode())
    return path
