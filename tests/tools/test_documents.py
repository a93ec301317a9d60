import re

import pytest

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Block, Document
from stilts.knowledge.documents.settings import DocumentSettings
from stilts.tools.code import search_index
from stilts.tools.documents import DocumentTools
from stilts.tools.reading import read_file, search_code
from tests.support.context import call, tool_context
from tests.support.documents import epub, manual, pdf
from tests.support.files import lay_out
from tests.support.pictures import plain

FOLDER = {
    "papers/log.pdf": manual(12, {7: "The anchor weighs 85 kg."}),
    "papers/tale.epub": epub("<h1>Storm</h1><p>We lost the anchor.</p>"),
    "papers/torn.docx": b"torn",
    "papers/~$torn.docx": b"lock",
    "anchor.md": "An anchor weighs much.",
}


async def look(emit, picture, question):
    return f"A {picture[1:4].decode()} for: {question}"


async def listen(path, name, emit):
    said = (Block(text=f"Point {n} " + "and so on " * 20, place=f"{n}:00") for n in range(30))
    return Document(path=name, blocks=tuple(said))


document_ingest, read_attachment = DocumentTools(DocumentSettings(), look, listen).tools


@pytest.fixture
def context(tmp_path):
    return tool_context(tmp_path, max_chars=600)


async def test_passages_are_labelled_with_their_place(tmp_path, context):
    lay_out(tmp_path, {"a.md": "# One\nFirst.\n# Two\nSecond.\n"})
    result = await call(document_ingest, context, path="a.md")
    footer = "[That is the last passage. Read from the text layer.]"
    assert result.text == f"[One]\nFirst.\n\n[Two]\nSecond.\n\n{footer}"


async def test_following_the_notes_reads_the_whole_document_once(tmp_path, context):
    lay_out(tmp_path, {"a.md": "".join(f"# Part {n}\nFact {n}.\n" for n in range(80))})
    facts, start = [], "1"
    while start:
        result = await call(document_ingest, context, path="a.md", start=start)
        assert len(result.text) <= context.max_chars
        assert len(result.details.blocks) == 80
        facts += re.findall(r"Fact (\d+)", result.text)
        start = "".join(re.findall(r"Continue with start=(\d+)", result.text))
    assert facts == [str(n) for n in range(80)]


async def test_a_passage_that_does_not_fit_says_so(tmp_path, context):
    lay_out(tmp_path, {"a.txt": "word " * 130})
    result = await call(document_ingest, context, path="a.txt", pages=1)
    assert len(result.text) <= context.max_chars
    assert "Passage 1 is cut short." in result.text
    assert "`pages` was ignored" in result.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "a.md", "start": 2}, "past the last passage"),
        ({"path": "A.md/b"}, "does not exist"),
        ({"path": "a.md", "vision": True}, "for pictures and PDF"),
        ({"path": ".", "pages": "2"}, "for one file"),
        ({"path": "../a.md"}, "outside the workspace"),
    ],
)
async def test_a_bad_call_is_refused(tmp_path, context, arguments, message):
    lay_out(tmp_path, {"a.md": "Text."})
    with pytest.raises(ToolError, match=message):
        await call(document_ingest, context, **arguments)


async def test_a_folder_is_searched_and_what_was_not_read_is_named(tmp_path):
    lay_out(tmp_path, FOLDER)
    context = tool_context(tmp_path)
    result = await call(document_ingest, context, path="papers", query="weight of the anchor")
    assert sorted(citation for _, citation in result.details.citations) == [
        "papers/log.pdf (page 7)",
        "papers/tale.epub (Storm)",
    ]
    assert "Read 2 documents" in result.text and result.text.count("is corrupt") == 1
    assert "papers/tale.epub: " in (await call(document_ingest, context, path="papers")).text


async def test_the_tools_for_code_find_documents_or_point_to_the_one_that_does(tmp_path):
    lay_out(tmp_path, FOLDER)
    context = tool_context(tmp_path)
    found = (await call(search_index, context, query="anchor weighs kg")).text
    assert found.startswith("papers/log.pdf (page 7)") and "anchor.md:1" in found
    assert "Documents not searched: 1." in found
    assert (
        "log.pdf" not in (await call(search_index, context, query="anchor", path="anchor.md")).text
    )
    assert "document_ingest" in (await call(search_code, context, query="85 kg")).text
    with pytest.raises(ToolError, match="document_ingest"):
        await call(read_file, context, path="papers/log.pdf")


@pytest.mark.parametrize(
    ("name", "pages", "place"), [("a.png", "", "image"), ("a.pdf", "2", "page 2")]
)
async def test_a_vision_model_is_used_on_request_and_named(tmp_path, context, name, pages, place):
    lay_out(tmp_path, {"a.png": plain(), "a.pdf": pdf("One.", "Two.")})
    result = await call(document_ingest, context, path=name, pages=pages, vision=True, query="Why?")
    assert result.text.startswith(f"[{place}]\nA PNG for: Why?\n\n[")
    assert "by a vision model" in result.text and result.details.methods == ("vision model",)


async def test_one_model_is_asked_the_same_of_a_picture_once(tmp_path, context):
    asked = []

    async def count(emit, picture, question):
        asked.append(question)
        return "Red."

    lay_out(tmp_path, {"a.png": plain()})
    for model, query in (("one", "Why?"), ("one", "Why?"), ("one", "How?"), ("two", "Why?")):
        tools = DocumentTools(DocumentSettings(), count, listen, model.__str__).tools
        assert (
            "Red." in (await call(tools[0], context, path="a.png", vision=True, query=query)).text
        )
    assert asked == ["Why?", "How?", "Why?"]


async def test_a_recording_is_searched_by_its_transcript(tmp_path, context):
    lay_out(tmp_path, {"talk.MP3": b"sound"})
    result = await call(document_ingest, context, path="talk.MP3", query="17")
    assert result.text.startswith("[17:00]\nPoint 17") and "by transcription" in result.text


async def test_with_nothing_attached_there_is_nothing_to_read(context):
    with pytest.raises(ToolError, match="Nothing is attached"):
        await call(read_attachment, context, name="/etc/hosts")
