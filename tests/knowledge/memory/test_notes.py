from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.knowledge.memory.memory import Memory, checked
from stilts.knowledge.memory.notes import read_notes, to_markdown

NOTES = """---
tags: work
---
The café closes
at six.

## Build
* [x] Use make
  1. Never use ninja

Release with:

```sh
make dist
```

<!-- a draft -->

| Host | Role |
|---|---|
| ada | builds |
"""
PIECES = ["a", "é", " ", "#", "- ", "```", "<!-- stilts ", "-->", "|", "\\", '"', "[x] ", "1."]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def read(folder, data):
    (folder / "notes.md").write_bytes(data)
    return read_notes(folder / "notes.md", "here")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_paragraph_item_and_row_is_a_memory(tmp_path, encoding, newline):
    notes = read(tmp_path, NOTES.replace("\n", newline).encode(encoding))
    assert [memory.text for memory in notes.memories] == [
        "The café closes at six.",
        "Build: Use make",
        "Build: Never use ninja",
        "Build: Release with: `make dist`",
        "Build: Host: ada; Role: builds",
    ]
    assert {(m.source, m.project) for m in notes.memories} == {("notes.md", "here")}


@given(pairs=st.lists(st.tuples(TEXTS.filter(str.strip), TEXTS), max_size=4), stale=st.booleans())
def test_an_export_reads_back_the_same(tmp_path_factory, pairs, stale):
    model = Memory("", kind="lesson", confidence=0.25, project="/a  b", stale=stale, accesses=3)
    memories = [checked(replace(model, content=text, topic=topic)) for text, topic in pairs]
    notes = read(tmp_path_factory.getbasetemp(), to_markdown(memories).encode())
    assert (notes.memories, notes.refused) == (sorted(memories, key=lambda m: m.topic), [])


def test_a_note_that_cannot_be_stored_is_named_by_its_line_and_not_quoted(tmp_path):
    notes = read(tmp_path, b'- fine\n- password: swordfish\n- x <!-- stilts {"kind": 5} -->\n')
    assert [memory.content for memory in notes.memories] == ["fine"]
    assert [reason.split()[0] for reason in notes.refused] == ["notes.md:2:", "notes.md:3:"]
    assert "swordfish" not in str(notes.refused)


def test_an_optmem_log_keeps_its_dates(tmp_path):
    records = ["#0 2025-03-01 Prefers the café", "#1 2025-03-02 Uses vim", "#2 2025-"]
    notes = read(tmp_path, b"".join(record.encode().ljust(319) + b"\n" for record in records))
    assert [memory.content for memory in notes.memories] == ["Prefers the café", "Uses vim"]
    assert notes.memories[0].confirmed == datetime(2025, 3, 1, tzinfo=UTC).timestamp()
    assert len(notes.refused) == 1
