import re

import pypdfium2
import pytest

from stilts.core.errors import ToolError
from stilts.knowledge.media.reading import MediaReader
from stilts.knowledge.media.settings import MediaSettings
from stilts.knowledge.media.transcript import clock
from stilts.runtime.settings import RuntimeSettings
from stilts.tools.media import media_tools
from tests.support.cli import stilts
from tests.support.context import call, tool_context
from tests.support.files import lay_out

MARKUP = r"""#panic("x") $x^2$ *a* _b_ `c` @d <e> [f] "g" -- \u{41} // h /* i ~ ] = j"""


def subtitles(*cues):
    return "".join(f"{clock(at)} --> {clock(at + 5)}\n{text}\n\n" for at, text in cues)


@pytest.fixture
def run(tmp_path, home, nowhere):
    reader = MediaReader(MediaSettings(), RuntimeSettings(hub_url=nowhere), home, home)
    tools = {tool.name: tool for tool in media_tools(reader)}
    long = subtitles(*((20 * n, f"Point {n} is made at some length.") for n in range(50)))
    lay_out(tmp_path, {"talk.SRT": long})
    context = tool_context(tmp_path, max_chars=600)
    return lambda name, path="talk.SRT", **more: call(tools[name], context, path=path, **more)


def printed(path):
    with pypdfium2.PdfDocument(path) as pdf:
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in pdf).split())


async def test_following_the_footers_reads_everything_once(run):
    start, points = "", []
    while start is not None:
        result = await run("media_ingest", start=start)
        assert len(result.text) <= 600
        points += re.findall(r"Point (\d+)", result.text)
        start = (found := re.search(r'start="(.+)"', result.text)) and found[1]
    assert points == list(map(str, range(50)))
    assert result.details.blocks[4].place == "1:20-1:25"


@pytest.mark.parametrize("start", ["1:22", "01:20", "0:01:20,5", "80", "1:20-1:25"])
async def test_a_time_leads_to_what_was_being_said(run, start):
    assert (await run("media_ingest", start=start)).text.startswith("[1:20-1:25] Point 4 ")


async def test_a_pdf_has_a_title_sections_and_times(run, tmp_path):
    await run("lecture_pdf", title="Points")
    text = printed(tmp_path / "talk.pdf")
    assert text.startswith("Points talk.SRT. Read from subtitles.")
    assert "Part 2: 5:20 to 10:25 5:20 Point 16 is made" in text
    assert re.findall(r"Point (\d+)", text) == list(map(str, range(50)))


async def test_sections_can_be_named(run, tmp_path):
    sections = [{"start": "2:00", "title": "Later"}, {"start": "0:20", "title": "Sooner"}]
    await run("lecture_pdf", sections=sections, output="notes/out.pdf")
    text = printed(tmp_path / "notes" / "out.pdf")
    assert re.search(r"0:00 Point 0 .* Sooner 0:20 Point 1 .* Later 2:00 Point 6 ", text)


async def test_markup_stays_text_wherever_it_is(run, tmp_path):
    lay_out(tmp_path, {"talk.SRT": subtitles((0, MARKUP))})
    await run("lecture_pdf", title=MARKUP, sections=[{"start": "0", "title": MARKUP}])
    assert printed(tmp_path / "talk.pdf").count(MARKUP) == 3


@pytest.mark.parametrize(
    "text",
    [
        "[0:05] One\nline.\n[12:00] Two.",
        "0:05\nOne line.\n12:00\n\nTwo.\n",
        "[00:05.000 --> 00:07.000]  One line.\r\n(00:12:00) Two.",
    ],
)
async def test_a_typed_transcript_keeps_its_times(run, tmp_path, text):
    lay_out(tmp_path, {"typed.txt": text})
    await run("lecture_pdf", "typed.txt")
    assert re.search(r"0:05 One line\. .*12:00 Two\.", printed(tmp_path / "typed.pdf"))


async def test_markdown_headings_become_the_title_and_sections(run, tmp_path):
    lay_out(tmp_path, {"a.md": "# Tides\n\nHello.\n\n## The moon\n[1:00] It pulls."})
    await run("lecture_pdf", "a.md")
    assert printed(tmp_path / "a.pdf").startswith("Tides a.md. Hello. The moon 1:00 It pulls.")


async def test_a_character_that_no_font_has_is_reported(run, tmp_path):
    lay_out(tmp_path, {"a.txt": "Unassigned: \U000e0fff\U0005abcd"})
    assert "No installed font" in (await run("lecture_pdf", "a.txt")).text


@pytest.mark.parametrize(
    ("tool", "arguments", "why"),
    [
        ("media_ingest", {"start": "soon"}, "not a time"),
        ("media_ingest", {"start": "2:00:00"}, "past the last words, at 16:25"),
        ("media_ingest", {"path": "slides.pdf", "language": "German"}, "as a code"),
        ("lecture_pdf", {"output": "slides.pdf"}, "already exists"),
        ("lecture_pdf", {"output": "talk.SRT", "overwrite": True}, "ends in .pdf"),
        ("lecture_pdf", {"output": "../out.pdf"}, "outside the workspace"),
        ("lecture_pdf", {"output": ".git/out.pdf"}, "belongs to .git"),
        ("lecture_pdf", {"path": "slides.pdf", "output": "a.pdf"}, "not a recording"),
        ("lecture_pdf", {"path": "blank.txt"}, "holds no text"),
        ("lecture_pdf", {"path": "."}, "not a file"),
        ("lecture_pdf", {"sections": [{"start": "59:00", "title": "A"}]}, "after the transcript"),
    ],
)
async def test_a_wrong_call_is_refused_and_writes_nothing(run, tmp_path, tool, arguments, why):
    lay_out(tmp_path, {"slides.pdf": "mine", "blank.txt": " \n"})
    with pytest.raises(ToolError, match=why):
        await run(tool, **arguments)
    assert [path.read_text() for path in tmp_path.rglob("*.pdf")] == ["mine"]


def test_writing_a_pdf_is_undone_like_any_edit(tmp_path):
    lay_out(tmp_path, {"a.srt": subtitles((0, "Hello.")), "a.pdf": "mine"})
    done = stilts("tool", "lecture_pdf", '{"path": "a.srt", "overwrite": true}', cwd=tmp_path)
    assert done.stdout.startswith("Wrote a.pdf")
    assert "Hello." in printed(tmp_path / "a.pdf")
    assert stilts("undo", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.pdf").read_text() == "mine"
