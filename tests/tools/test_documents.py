import re

import pytest

from stilts.core.errors import ToolError
from stilts.tools.documents import document_ingest
from tests.support.context import call, tool_context
from tests.support.files import lay_out


@pytest.fixture
def context(tmp_path):
    return tool_context(tmp_path, max_chars=600)


async def test_passages_are_labelled_with_their_place(tmp_path, context):
    lay_out(tmp_path, {"a.md": "# One\nFirst.\n# Two\nSecond.\n"})
    result = await call(document_ingest, context, path="a.md")
    assert result.text == "[One]\nFirst.\n\n[Two]\nSecond.\n\n[That is the last passage.]"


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
        ({"path": "../a.md"}, "outside the workspace"),
    ],
)
async def test_a_bad_call_is_refused(tmp_path, context, arguments, message):
    lay_out(tmp_path, {"a.md": "Text."})
    with pytest.raises(ToolError, match=message):
        await call(document_ingest, context, **arguments)
