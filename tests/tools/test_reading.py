import pytest

from stilts.core.errors import ToolError
from stilts.tools.reading import list_files, read_file, search_code
from stilts.workspace import search
from stilts.workspace.settings import WorkspaceSettings
from tests.support.context import call, tool_context
from tests.support.files import lay_out


@pytest.fixture
def context(tmp_path):
    return tool_context(tmp_path, max_chars=600)


async def test_a_file_is_read_with_line_numbers(tmp_path, context):
    lay_out(tmp_path, {"f": "a\fb\r\nç\r\n".encode("utf_16"), "empty": ""})
    assert (await call(read_file, context, path="f")).text == "1: a\fb\n2: ç"
    assert (await call(read_file, context, path="empty")).text == "empty is empty."


async def test_a_range_says_where_it_lies(tmp_path, context):
    lay_out(tmp_path, {"f": "a\nb\nc\n"})
    result = await call(read_file, context, path="f", start="2", end=2)
    assert result.text == "2: b\n[Lines 2-2 of 3. Continue with start=3.]"
    assert dict(result.details) == {"path": "f", "start": 2, "end": 2, "total_lines": 3}


async def test_following_the_notes_reads_every_line_once(tmp_path, context):
    lay_out(tmp_path, {"f": "".join(f"{'x' * (n % 50)}\n" for n in range(200)) + "y" * 5_000})
    numbers = []
    while len(numbers) < 201:
        result = await call(read_file, context, path="f", start=len(numbers) + 1)
        assert len(result.text) <= context.max_chars
        numbers += [int(line.partition(":")[0]) for line in result.text.split("\n")[:-1]]
    assert numbers == list(range(1, 202))
    assert "Line 201 is cut: it has 5,000 characters" in result.text


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"path": "f", "start": 9}, "only 2 lines"),
        ({"path": "f", "start": 2, "end": 1}, "before"),
        ({"path": "."}, "is a folder"),
        ({"path": "logo"}, "logo is binary"),
        ({"path": "../f"}, "outside"),
    ],
)
async def test_a_bad_read_says_why(tmp_path, context, arguments, problem):
    lay_out(tmp_path, {"f": "a\nb\n", "logo": b"\0"})
    with pytest.raises(ToolError, match=problem):
        await call(read_file, context, **arguments)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", "README.md app/[id].ts src/a.py src/lib/b.py src/lib/c.ts"),
        ("*.py", "src/a.py src/lib/b.py"),
        ("**/*.{md,py}", "README.md src/a.py src/lib/b.py"),
        ("src/*.py", "src/a.py"),
        ("./src/**/*.py", "src/a.py src/lib/b.py"),
        ("src\\lib\\", "src/lib/b.py src/lib/c.ts"),
        ("lib", "src/lib/b.py src/lib/c.ts"),
        ("lib/*.ts", "src/lib/c.ts"),
        ("readme", "README.md"),
        ("app/[id].ts", "app/[id].ts"),
        ("out", "out/d.py"),
        ("*.rs", ""),
    ],
)
async def test_a_pattern_is_a_glob_a_folder_or_a_name(tmp_path, context, pattern, expected):
    names = ["README.md", "app/[id].ts", "src/a.py", "src/lib/b.py", "src/lib/c.ts", "out/d.py"]
    lay_out(tmp_path, dict.fromkeys(names, "") | {".gitignore": "out/\n.gitignore\n"})
    result = await call(list_files, context, pattern=pattern)
    assert result.details.names == tuple(expected.split())


async def test_a_long_listing_keeps_the_top_and_counts_the_rest(tmp_path, context):
    lay_out(tmp_path, {f"data/{n:04}.csv": "" for n in range(100)} | {"setup.py": ""})
    result = await call(list_files, context)
    left_out = 101 - len(result.details.names)
    assert "setup.py" in result.details.names
    assert f"{left_out} more files: {left_out} in data/" in result.text
    assert len(result.text) <= context.max_chars


@pytest.mark.parametrize(
    ("query", "lines"),
    [
        ("retry", [1, 2]),
        ("Retry", [2]),
        ("RETRY", [1, 2]),
        ("a.b", [3]),
        ("retry(", [1]),
        (r"^\s*class \w+", [2]),
        (r"RETRY|a\Sb$", [3, 4]),
        ("absent", []),
        ("(a{999}){999}", []),
    ],
)
async def test_a_query_is_literal_first_with_smart_case(tmp_path, context, query, lines):
    lay_out(tmp_path, {"f": "retry(3)\r\nclass Retry:\r\na.b\r\naxb\r\n"})
    result = await call(search_code, context, query=query)
    assert [match.line for match in result.details.matches] == lines


async def test_a_literal_match_in_a_later_file_beats_a_regex_match(tmp_path, context):
    lay_out(tmp_path, {"a": "x0", "b": "x[0]"})
    assert (await call(search_code, context, query="x[0]")).text == "b:1: x[0]"


async def test_every_encoding_is_searched_but_nothing_ignored_or_outside(tmp_path):
    files = {encoding: "café".encode(encoding) for encoding in ("cp1252", "utf_16", "utf_8")}
    root = tmp_path / "project"
    lay_out(root, files | {".gitignore": "log", "log": "café", "bin": "café\0", "../out": "café"})
    (root / "link").symlink_to("../out")
    result = await call(search_code, tool_context(root), query="café")
    assert [match.path for match in result.details.matches] == list(files)


async def test_context_lines_are_shown_once(tmp_path, context):
    lay_out(tmp_path, {"f": "a\nhit\nb\nhit\nhit\nc\nd\n"})
    result = await call(search_code, context, query="hit", context=1)
    assert result.text == "f-1- a\nf:2: hit\nf-3- b\nf:4: hit\nf:5: hit\nf-6- c"


@pytest.mark.parametrize("around", [0, 10**9])
async def test_many_matches_and_long_lines_are_bounded(tmp_path, context, around):
    lay_out(tmp_path, {"f": f"{'x' * 500} needle {'y' * 500}\n" * 1_500})
    result = await call(search_code, context, query="needle", context=around)
    assert len(result.text) <= context.max_chars
    assert " needle " in result.text
    assert f"{1_500 - len(result.details.matches):,} more matches" in result.text


async def test_a_runaway_regex_is_stopped(tmp_path, context, monkeypatch):
    monkeypatch.setattr(search, "REGEX_SECONDS", 0.05)
    lay_out(tmp_path, {"f": "a" * 200 + "!"})
    result = await call(search_code, context, query="^(a|aa)+$")
    assert "regular expression was stopped" in result.text


@pytest.mark.parametrize("limit", ["max_files", "max_file_bytes", "max_search_bytes"])
async def test_a_search_names_the_limit_that_stopped_it(tmp_path, limit):
    lay_out(tmp_path, {"a": "x", "b": "xx"})
    context = tool_context(tmp_path, WorkspaceSettings(**{limit: 1}))
    result = await call(search_code, context, query="x")
    assert result.details.total == 1
    assert f"workspace.{limit}" in result.text
