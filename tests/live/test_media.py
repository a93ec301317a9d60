"""Whisper tiny, downloaded and converted as a user would, on synthesised speech."""

import asyncio

import psutil
import pytest

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.knowledge.media.reading import MediaReader
from stilts.knowledge.media.settings import MediaSettings
from stilts.runtime.settings import RuntimeSettings
from tests.support.runtime import ignore
from tests.support.sound import record, silence, speech, tone

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    settings = MediaSettings(model="openai/whisper-tiny")
    return MediaReader(settings, RuntimeSettings(threads=1), folder, folder)


def workers():
    children = psutil.Process().children()
    return [child for child in children if "stilts.knowledge.media.worker" in child.cmdline()]


async def test_a_video_is_transcribed_with_its_times_across_a_cancellation(reader, tmp_path):
    opening = speech("Good morning. Today we talk about the water in the ocean.")
    wait = silence(320)[len(opening) :]
    closing = speech("The next meeting is on Friday in the morning.")
    path = record(tmp_path / "talk.mkv", opening, wait, closing, codec="flac", video=True)

    def cancel_part_way(event):
        if isinstance(event, Progress) and event.unit == "items" and event.done:
            assert workers()
            task.cancel()

    task = asyncio.create_task(reader.document(path, "talk.mkv", cancel_part_way))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert workers() == []

    document = await reader.document(path, "talk.mkv", ignore)
    first, last = document.blocks
    assert first.place.startswith("0:00-")
    assert "ocean" in first.text
    assert last.place.startswith(("5:19-", "5:20-"))
    assert "Friday" in last.text
    assert "language: en" in document.notes[0]


async def test_no_words_are_invented_for_a_hum(reader, tmp_path):
    with pytest.raises(ToolError, match="No speech was heard"):
        await reader.transcript(record(tmp_path / "hum.wav", tone(3), silence(3)), ignore)
