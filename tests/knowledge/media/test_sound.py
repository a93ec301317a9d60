from itertools import pairwise

import numpy as np
import pytest

from stilts.core.errors import ToolError
from stilts.knowledge.media.sound import RATE, open_sound
from tests.support.sound import record, silence, tone


def stretches(path, seconds=300, start=0):
    with open_sound(path) as sound:
        return list(sound.stretches(seconds, start))


def first_noise(stretch):
    return stretch.start + np.argmax(np.abs(stretch.samples) > 0.05) / RATE


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.mp3", "mp3"),
        ("a.m4a", "aac"),
        ("a.opus", "libopus"),
        ("a.webm", "libopus"),
        ("a.aiff", "pcm_s16be"),
    ],
)
def test_each_format_is_heard_at_the_same_time(tmp_path, name, codec):
    [stretch] = stretches(record(tmp_path / name, silence(1), tone(1), codec=codec))
    assert (first_noise(stretch), stretch.end) == pytest.approx((1, 2), abs=0.1)


def test_sound_that_starts_after_the_picture_keeps_the_players_time(tmp_path):
    [stretch] = stretches(record(tmp_path / "a.mkv", tone(1), codec="flac", video=True, delay=7))
    assert first_noise(stretch) == pytest.approx(7, abs=0.1)


def test_long_sound_is_cut_where_it_is_quiet_and_none_is_lost(tmp_path):
    parts = stretches(record(tmp_path / "a.wav", tone(9.3), silence(0.5), tone(15)), 10)
    assert 9.3 < parts[0].end < 9.8
    assert all(one.end == pytest.approx(other.start) for one, other in pairwise(parts))
    assert parts[-1].end == pytest.approx(24.8, abs=0.01)


def test_it_can_start_part_way(tmp_path):
    [stretch] = stretches(record(tmp_path / "a.wav", tone(3), silence(2), tone(1)), start=4)
    assert (stretch.start, first_noise(stretch)) == pytest.approx((4, 5), abs=0.3)


def test_damage_is_noticed_and_what_follows_keeps_its_time(tmp_path):
    path = record(tmp_path / "a.m4a", tone(8), silence(2), codec="aac")
    data = path.read_bytes()
    third = len(data) // 3
    path.write_bytes(data[:third] + b"\x55" * third + data[2 * third :])
    with open_sound(path) as sound:
        assert list(sound.stretches(300))[-1].end == pytest.approx(10, abs=0.2)
        assert sound.is_damaged


def test_a_silent_film_is_refused(tmp_path):
    with pytest.raises(ToolError, match="no sound track"):
        stretches(record(tmp_path / "a.mp4", video=True))


@pytest.mark.parametrize("text", ["Not sound at all.", "ffconcat version 1.0\nfile other.wav\n"])
def test_text_is_refused_and_a_playlist_is_not_followed(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "other.wav", tone(1))
    (tmp_path / "a.mp3").write_text(text)
    with pytest.raises(ToolError, match="not audio or video"):
        stretches(tmp_path / "a.mp3")
