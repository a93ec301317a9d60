import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.knowledge.media.subtitles import read_subtitles
from stilts.knowledge.media.transcript import Cue, clock, paragraphs, seconds_of

SAID = [
    (1, 4.5, "The café opened in 1984"),
    (5, 6, "42"),
    (3661, 3663, "Take {a, b} if x < 3 & y > 2."),
]
SRT = """1
00:00:01,000 --> 00:00:04,500
The <i>café</i> opened in
1984

2
00:00:05,000 --> 00:00:06,000
42

3
01:01:01,000 --> 01:01:03,000
{\\an8}<font color="red">Take {a, b} if x < 3 & y > 2.</font>
"""
VTT = """WEBVTT - a talk
Language: en

STYLE
::cue { color: red }

opening
00:01.000 --> 00:04.500 align:start
The <c.loud>café</c> <00:02.000>opened in
1984

NOTE checked
by ear

00:05.000 --> 00:06.000
42

the end
01:01:01.000 --> 01:01:03.000
Take {a, b} if x &lt; 3 &amp; y &gt; 2.
"""
SBV = """0:00:01.000,0:00:04.500
The café opened in[br]1984

0:00:05.000,0:00:06.000
42

1:01:01.000,1:01:03.000
Take {a, b} if x < 3 & y > 2.
"""
ASS = r"""[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,1:01:01.00,1:01:03.00,Default,,0,0,0,,Take {a, b} if x < 3 & y > 2.
Dialogue: 0,0:00:01.00,0:00:04.50,Default,,0,0,0,,The {\i1}café{\i0} opened\hin\N1984
Comment: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,Check this
Dialogue: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,{\p1}m 0 0 l 100 0
Dialogue: 0,0:00:05.00,0:00:06.00,Default,,0,0,0,,42
"""
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "doubled-cr": lambda text: text.replace("\n", "\r\r\n").encode(),
    "padded": lambda text: ("\n\n" + text.replace("\n", "  \n") + "\n\n").encode(),
    "unended": lambda text: text.rstrip().encode(),
    "more-blank-lines": lambda text: text.replace("\n\n", "\n\n\n\n").encode(),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("subtitles") / "talk.srt"

    def read(data):
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return [(cue.start, cue.end, cue.text) for cue in read_subtitles(path).cues]

    return read


@pytest.mark.parametrize("text", [SRT, VTT, SBV, ASS], ids=["srt", "vtt", "sbv", "ass"])
@pytest.mark.parametrize("saved", SAVED)
def test_every_format_gives_the_same_words_however_it_was_saved(read, text, saved):
    assert read(SAVED[saved](text)) == SAID


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (",000", ".000"),
        (",000", ""),
        (" --> ", "-->"),
        (" --> ", " -> "),
        ("00:00:0", "0:0:"),
        ("\n\n", "\n"),
        ("\n\n2\n", "\n\n"),
        ("\n\n2\n", "\n\n\ufeff2\n"),
        ("04,500", "04,5 X1:10 X2:20"),
    ],
)
def test_subrip_as_it_is_typed(read, old, new):
    assert read(SRT.replace(old, new)) == SAID


def test_rolling_captions_give_each_line_once(read):
    shown = [
        ("0:00", "0:02", " \none"),
        ("0:02", "0:02.01", "one\n "),
        ("0:02.01", "0:04", "one\ntwo"),
    ]
    text = "WEBVTT\n\n" + "".join(f"{a} --> {b}\n{lines}\n\n" for a, b, lines in shown)
    assert [words for _, _, words in read(text)] == ["one", "two"]


def test_a_line_said_twice_is_kept_with_its_speaker(read):
    text = "WEBVTT\n\n0:00 --> 0:01\n<v Host>No.</v>\n\n0:01 --> 0:02\n<v Host>No.</v>"
    assert [words for _, _, words in read(text)] == ["Host: No."] * 2


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "is empty"),
        (b"Just words.\n", "holds no subtitles"),
        (b"\0\1\2", "is binary"),
        (SRT.replace("00:00:05,000", "00:00:O5,000"), "Line 7 of talk.srt has times"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, data, why):
    with pytest.raises(ToolError, match=why):
        read(data)


LINE = st.text("ab 12é{}.,", min_size=1, max_size=8).map(lambda t: " ".join(t.split())).filter(bool)


@given(st.lists(st.lists(LINE, min_size=1, max_size=3), min_size=1, max_size=5))
def test_no_word_of_a_subrip_file_is_lost_or_added(read, cues):
    blocks = (f"{n + 1}\n0:{n}:00 --> 0:{n}:05\n" + "\n".join(c) for n, c in enumerate(cues))
    assert [words for _, _, words in read("\n\n".join(blocks))] == [" ".join(c) for c in cues]


@given(st.lists(st.tuples(st.floats(0, 30), st.integers(1, 40), st.booleans()), max_size=30))
def test_paragraphs_keep_every_word_and_start_within_a_minute_of_each(spoken):
    cues, now = [], 0
    for number, (pause, words, stop) in enumerate(spoken):
        now += pause + 1
        cues.append(Cue(start=now, end=now + 1, text=f"w{number} " * words + "x" + "." * stop))
    joined = list(paragraphs(cues))
    assert " ".join(p.text for p in joined) == " ".join(cue.text for cue in cues)
    assert all(p.end - p.start <= 61 for p in joined)


@given(st.integers(0, 400_000))
def test_a_time_that_is_shown_can_be_given_back(seconds):
    assert seconds_of(clock(seconds)) == seconds
