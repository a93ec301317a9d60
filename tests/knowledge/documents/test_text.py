import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.knowledge.documents.blocks import MAX_CHARS, cut
from stilts.knowledge.documents.document import Content, Line
from tests.support.documents import read_document

GUIDE = "# Café guide\n\nHello there.\n\n## Install ##\n\n```sh\n# a comment\n\nmake\n```\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "f.md"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [(block.place, block.text) for block in read_document(path, path.name).blocks]

    return read


@pytest.mark.parametrize(
    "content",
    [
        GUIDE,
        GUIDE.encode("utf-8-sig"),
        GUIDE.encode("utf-16"),
        GUIDE.replace("\n", "\r\n").encode("cp1252"),
        GUIDE.replace(" ", "\xa0"),
        GUIDE.replace("# Café guide", "Café guide\n===").replace("## Install ##", "Install\n---"),
    ],
    ids=["clean", "bom", "utf-16", "windows", "no-break spaces", "underlined"],
)
def test_markdown_is_cited_by_heading(read, content):
    assert read(content) == [
        ("Café guide", "Café guide\n\nHello there."),
        ("Install", "Install\n\n```sh\n# a comment\n\nmake\n```"),
    ]


def test_text_without_headings_is_cited_by_lines(read):
    long = "word " * 100
    assert [place for place, _ in read(f"{long}\nmore\n\n\n{long}\n")] == ["lines 1-2", "line 5"]


@pytest.mark.parametrize("rule", ["---", "--- \t"])
def test_front_matter_is_no_heading(read, rule):
    assert read(f"{rule}\ntitle: T\n{rule}\n# One\nText.\n")[0] == ("line 2", "title: T")


def test_each_part_of_a_long_table_has_its_header(read):
    header = "| name | n |\n|---|---|\n"
    blocks = read(header + "".join(f"| row | {n} |\n" for n in range(200)))
    assert len(blocks) > 1
    assert all(text.startswith(header) for _, text in blocks)
    assert sum(text.count("| row |") for _, text in blocks) == 200


def test_a_changed_file_is_read_again(read):
    assert read("one") == [("line 1", "one")]
    assert read("three") == [("line 1", "three")]


@pytest.mark.parametrize(
    ("content", "message"), [("", "is empty"), (" \n\n", "holds no text"), (b"\0\1", "binary")]
)
def test_a_file_without_text_is_refused(read, content, message):
    with pytest.raises(ToolError, match=message):
        read(content)


forms = ["", "", "{}", "# {}", "## {}", "- {}", "    {}", "{}:", "---", "===", "```", "| {} |"]


@given(st.lists(st.sampled_from([*forms, "and " * 60 + "{}", "so. " * 500 + "{}"]), max_size=25))
def test_passages_are_short_and_keep_every_word_in_order(forms):
    texts = [form.format(f"w{n}") for n, form in enumerate(forms)]
    blocks = list(cut(Content([Line(text, n) for n, text in enumerate(texts, 1)])))

    def words(parts):
        return [word for word in " ".join(parts).split() if word[0].isalpha()]

    assert words(block.text for block in blocks) == words(texts)
    assert all(block.place and len(block.text) <= 3 * MAX_CHARS for block in blocks)
