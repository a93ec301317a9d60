"""Downloading, keeping and resuming, with a scripted job in Whisper's place."""

import asyncio
import shutil

import pytest

from stilts.core.errors import ToolError
from stilts.core.events import Notice, Progress
from stilts.knowledge.media import reading
from stilts.knowledge.media.reading import MediaReader
from stilts.knowledge.media.settings import MediaSettings
from tests.support.files import lay_out
from tests.support.runtime import hub, ignore
from tests.support.sound import record, tone

__all__ = ["hub"]

READY = dict.fromkeys(("model.bin", "config.json", "tokenizer.json", "vocabulary.txt"), b"{}")


@pytest.fixture
def reader(hub, home):
    hub.repos["test/whisper"] = READY | {"README.md": b"Unwanted"}
    return lambda model="test/whisper": MediaReader(
        MediaSettings(model=model), hub.settings, home, home
    )


@pytest.fixture
def talk(tmp_path):
    return record(tmp_path / "talk.wav", tone(3))


@pytest.fixture
def jobs(monkeypatch):
    """The arguments of each job. It hears a word in each second."""
    started = []

    async def job(name, **arguments):
        started.append(arguments)
        for second in range(int(arguments["start"]), 3):
            yield {
                "cue": {"start": second, "end": second + 1, "text": f"w{second}"},
                "language": "en",
            }
            await asyncio.sleep(0)

    monkeypatch.setattr(reading, "run_job", job)
    return started


async def test_the_download_is_announced_and_the_places_are_times(reader, talk, jobs, hub):
    events = []
    document = await reader().document(talk, "talk.wav", events.append)
    assert [(block.place, block.text) for block in document.blocks] == [("0:00-0:03", "w0 w1 w2")]
    assert isinstance(events[0], Notice)
    assert events[0].content.startswith("Downloading test/whisper")
    assert {name for name, _ in hub.downloads()} == set(READY)
    steps = [e for e in events if isinstance(e, Progress) and "Transcribing" in e.content]
    assert [(step.done, step.total) for step in steps] == [(0, 3), (1, 3), (2, 3), (3, 3)]


async def test_a_transcript_is_kept_by_content_and_language(reader, talk, jobs, hub):
    first = await reader().transcript(talk, ignore)
    hub.requests.clear()
    copy = shutil.copy(talk, talk.with_name("COPY.WAV"))
    assert (await reader().transcript(copy, ignore), len(jobs)) == (first, 1)
    await reader().transcript(talk, ignore, "pt-BR")
    await reader().transcript(record(talk, tone(2)), ignore)
    assert [job["language"] for job in jobs] == ["", "pt", ""]
    assert hub.requests == []


async def test_a_cancelled_transcription_goes_on_from_where_it_was(reader, talk, jobs):
    def cancel_part_way(event):
        if isinstance(event, Progress) and (event.done, event.total) == (2, 3):
            task.cancel()

    task = asyncio.create_task(reader().transcript(talk, cancel_part_way))
    with pytest.raises(asyncio.CancelledError):
        await task
    transcript = await reader().transcript(talk, ignore)
    assert [cue.text for cue in transcript.cues] == ["w0", "w1", "w2"]
    assert [job["start"] for job in jobs] == [0, 2]


async def test_two_commands_share_one_transcription(reader, talk, jobs):
    one, other = await asyncio.gather(*(reader().transcript(talk, ignore) for _ in range(2)))
    assert (one, len(jobs)) == (other, 1)


async def test_a_folder_is_used_where_it_is(reader, talk, jobs, hub, tmp_path):
    lay_out(tmp_path / "mine", dict.fromkeys(READY, "{}"))
    await reader(str(tmp_path / "mine")).transcript(talk, ignore)
    assert (jobs[0]["model"], hub.requests) == (tmp_path / "mine", [])


async def test_a_bad_file_costs_no_download(reader, talk, hub):
    talk.write_text("Not sound.")
    with pytest.raises(ToolError, match="not audio or video"):
        await reader().transcript(talk, ignore)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("model", "why"),
    [
        ("small", "Give a repository"),
        ("~/no-such-whisper", "not a folder"),
        ("test/absent", "The hub refused test/absent"),
        ("test/tiny", "not a whole Whisper model"),
        ("test/whisper", r"Whisper stopped: .*\[media\] settings"),
    ],
)
async def test_a_wrong_model_is_refused_with_its_cause(reader, talk, model, why):
    with pytest.raises(ToolError, match=why):
        await reader(model).transcript(talk, ignore)
