import asyncio
import threading

import pytest

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.knowledge.documents import library as module
from stilts.knowledge.documents import shelves
from stilts.knowledge.documents.library import Library
from stilts.knowledge.documents.threads import in_thread
from tests.support.documents import pdf
from tests.support.files import lay_out


@pytest.fixture
def parsed(monkeypatch):
    names, parse = [], module.parse
    monkeypatch.setattr(module, "parse", lambda source, n: names.append(n) or parse(source, n))
    return names


@pytest.fixture
def read(tmp_path, home):
    def read(name, content):
        lay_out(tmp_path, {name: content})
        return Library(home).read(tmp_path / name, name)

    return read


def test_the_same_content_is_parsed_once_under_any_name(read, parsed):
    first, second = read("a.pdf", pdf("Moor here.")), read("b.PDF", pdf("Moor here."))
    assert (second.path, second.blocks, parsed) == ("b.PDF", first.blocks, ["a.pdf"])


def test_a_change_is_seen_at_once(read):
    assert [read("a.md", text).blocks[0].text for text in ("One.", "Two.")] == ["One.", "Two."]


def test_a_damaged_cache_is_made_anew(read, home):
    read("a.md", "One.")
    (home / "library.db").write_bytes(b"torn" * 2000)
    assert read("a.md", "One.").blocks[0].text == "One."


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    lay_out(tmp_path, {"a.md": "One."})
    with pytest.raises(ToolError, match="document cache"):
        Library(tmp_path / "a.md" / "cache").read(tmp_path / "a.md", "a.md")


def test_what_goes_unused_is_forgotten(read, parsed, monkeypatch):
    read("old.md", "One.")
    later = shelves._today() + 91
    monkeypatch.setattr(shelves, "_today", lambda: later)
    read("new.md", "Two.")
    read("old.md", "One.")
    assert parsed == ["old.md", "new.md", "old.md"]


def test_other_documents_in_the_library_sway_no_search(read, home):
    lease = read("lease.md", "# Pets\n\nNo dogs.\n\n# Money\n\nThe deposit is 900.")
    before = Library(home).search([lease], "the deposit for parking", 5)
    read("other.md", "# Parking\n\nParking needs a deposit.\n\n# More\n\nParking is free.")
    assert Library(home).search([lease], "the deposit for parking", 5) == before
    assert [(hit.number, hit.block.place) for hit in before] == [(2, "Money")]


@pytest.mark.parametrize("query", ['"', "a AND (b", "body:* NEAR", "\ud800", ""])
def test_a_query_is_never_syntax(read, home, query):
    assert Library(home).search([read("a.md", "Moor here.")], query, 5) == []


def test_out_of_time_a_folder_gives_what_was_read_before(read, tmp_path, home):
    read("known.md", "One.")
    lay_out(tmp_path, {"new.md": "Two.", "empty.md": ""})
    files = {name: tmp_path / name for name in ("new.md", "empty.md", "known.md")}
    found = Library(home).collect(files, -1, lambda progress: None)
    assert [reading.path for reading in found.readings] == ["known.md"]
    assert (found.unread, found.refusals) == (1, ("empty.md is empty.",))


async def test_cancelling_stops_the_thread_at_its_next_step():
    started, stopped = asyncio.Event(), threading.Event()

    def job(report):
        try:
            while not stopped.wait(0.01):
                report(Progress(content="Working"))
        finally:
            stopped.set()

    task = asyncio.create_task(in_thread(lambda event: started.set(), job))
    await started.wait()
    task.cancel()
    try:
        assert await asyncio.to_thread(stopped.wait, 10)
    finally:
        stopped.set()
