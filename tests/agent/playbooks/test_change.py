import ast
import textwrap
from functools import partial

import pytest

from tests.support.narrow import PLAIN_SERVER

# A file's frame, its constant and a function, each of which a test fills in.
JS = ("{}\n\n{}\n", "const MAX_SIZE = 10;", "function {}(n) {{\n  return {};\n}}")
LANGUAGES = {
    "size.py": ("{}\n\n\n{}\n", "MAX_SIZE = 10", "def {}(n):\n    return {}"),
    "size.js": JS,
    "size.ts": (*JS[:2], "export function {}(n: number): number {{\n  return {};\n}}"),
    "size.go": (
        "package size\n\n{}\n\n{}\n",
        "const MAX_SIZE = 10",
        "func {}(n int) int {{\n\treturn {}\n}}",
    ),
    "size.rs": (JS[0], "const MAX_SIZE: i32 = 10;", "fn {}(n: i32) -> i32 {{\n    {}\n}}"),
    "size.c": (JS[0], "#define MAX_SIZE 10", "int {}(int n) {{\n    return {};\n}}"),
    "Size.java": (
        "class Size {{\n{}\n\n{}\n}}\n",
        "    static final int MAX_SIZE = 10;",
        "    int {}(int n) {{\n        return {};\n    }}",
    ),
}
TESTED = {
    "size.py": "LIMIT = 10\nMAX_SIZE = 10\n",
    "test_size.py": "import size\nassert size.LIMIT == 10, 'wrong'\n",
}


@pytest.fixture
def edit(play):
    return partial(play, intent="edit")


def as_on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("kind", ["value", "behavior", "function", "rename", "removal"])
@pytest.mark.parametrize(
    ("name", "saved", "server"),
    [*((name, str, {}) for name in LANGUAGES), ("size.py", as_on_windows, PLAIN_SERVER)],
)
async def test_each_kind_of_edit_in_each_language(edit, kind, name, saved, server):
    frame, constant, function = LANGUAGES[name]
    old, new = function.format("grow_by", "n + 1"), function.format("grow_by", "n + 2")
    added, before = function.format("twice_of", "n * 2"), frame.format(constant, old)
    gap = "\n\n\n" if name == "size.py" else "\n\n"
    request, code, after = {
        "value": ("Set MAX_SIZE to 25", "", before.replace("10", "25")),
        "behavior": ("grow_by should add 2", new, before.replace(old, new)),
        "function": (
            f"Add twice_of(n) to {name}",
            added,
            before.replace(old, old + gap + added),
        ),
        "rename": ("Rename grow_by to step_up", "", before.replace("grow_by", "step_up")),
        "removal": ("Remove grow_by", "", before.replace(gap + old, "")),
    }[kind]
    rules = {"code": textwrap.dedent(code), "value": "25", "rename": "grow_by -> step_up"}
    played = await edit({name: saved(before)}, request, kind=kind, server=server, **rules)
    assert (played.status, played.files) == ("done", {name: saved(after)})
    assert "No tests were run" in played.text


@pytest.mark.parametrize("saved", [str, as_on_windows])
@pytest.mark.parametrize(
    ("name", "before", "line", "added"),
    [
        ("app.toml", "[web]\nport = 80 # usual\n\n[db]\nport = 80\n", "pool = 5", "\npool = 5\n"),
        ("app.ini", "[web]\nport = 80\n\n[db]\nport = 80\n", "pool = 5", "\npool = 5\n"),
        ("app.yaml", "web:\n  port: 80\ndb:\n  port: 80\n", "pool: 5", "\n  pool: 5\n"),
        (
            "app.json",
            '{\n  "web": {\n    "port": 80\n  },\n  "db": {\n    "port": 80\n  }\n}\n',
            '"pool": 5',
            ',\n    "pool": 5\n',
        ),
    ],
)
async def test_a_setting_is_set_added_and_removed(edit, name, before, line, added, saved):
    head, _, tail = before.rpartition("80\n")
    request = f"Set the db port to 90 in {name}"
    played = await edit({name: saved(before)}, request, kind="value", value="90")
    assert played.files == {name: saved(f"{head}90\n{tail}")}
    played = await edit({}, f"Give db a pool of 5 in {name}", kind="line", new_line=line)
    assert played.files == {name: saved(f"{head}90{added}{tail}")}
    played = await edit({}, f"Remove pool from {name}", kind="removal")
    assert played.files == {name: saved(f"{head}90\n{tail}")}


@pytest.mark.parametrize(
    ("request_", "rules", "old", "new"),
    [
        ("Add 'Offline' to the features", {"kind": "line"}, "mode\n", "mode\n- Offline\n"),
        ("Drop dark mode", {"kind": "removal"}, "- Dark mode\n", ""),
        ("It needs Python 3.12 now", {"kind": "value", "value": "3.12"}, "3.9", "3.12"),
    ],
)
async def test_markdown_is_edited_in_its_own_form(edit, request_, rules, old, new):
    text = "# Features\n\n- Export\n- Dark mode\n\n# Setup\n\nIt needs Python 3.9 or later.\n"
    played = await edit({"README.md": text}, f"{request_} in README.md", **rules)
    assert played.files == {"README.md": text.replace(old, new)}


async def test_a_new_file_is_held_to_the_example_and_imports_what_it_uses(edit):
    right = "def root_of(n):\n    return math.isqrt(n)\n"
    rules = {"example": "49) == 7", "code": ["def root_of(n):\n    return n", f"{right}print(1)"]}
    played = await edit({}, "Write roots.py with root_of(n), so that 49 gives 7", **rules)
    assert played.files == {"roots.py": f"import math\n{right}"}


async def test_a_file_is_moved_and_deleted(edit):
    played = await edit({"docs/old.txt": "x\n"}, "Rename old.txt to new.txt", kind="rename")
    assert played.files == {"docs/new.txt": "x\n"}
    assert (await edit({}, "Delete new.txt", kind="removal")).files == {}


@pytest.mark.parametrize(
    ("request_", "rules"),
    [
        ("Remove grow_by", {"kind": "removal"}),
        ("Rename grow_by to step_up", {"kind": "rename", "rename": "grow_by -> step_up"}),
        ("Rename grow_by to widen", {"kind": "rename", "rename": "grow_by -> enlarge"}),
        ("grow_by should add 2", {"kind": "behavior", "code": "def grow_by(n):\n    return (n"}),
        ("grow_by should add 2", {"kind": "behavior", "code": "def grow_by(n):\n    return m"}),
    ],
)
async def test_an_edit_that_breaks_or_strays_is_refused(edit, request_, rules):
    files = {"a.py": "def grow_by(n):\n    return n + 1\n\n\ndef step_up():\n    grow_by(1)\n"}
    played = await edit(files, request_, **rules)
    assert (played.status, played.files) == ("failed", files)


async def test_a_change_is_kept_only_if_the_tests_still_pass(edit):
    played = await edit(TESTED, "Set `LIMIT` to 25", kind="value", value="25")
    assert (played.status, played.files) == ("failed", TESTED)
    played = await edit({}, "Set MAX_SIZE to 25", kind="value", value="25")
    assert (played.status, "still passes" in played.text) == ("done", True)


async def test_a_test_that_failed_before_does_not_block_a_change(edit):
    files = TESTED | {"size.py": as_on_windows("LIMIT = 3\nMAX_SIZE = 10\n")}
    played = await edit(files, "Set MAX_SIZE to 25", kind="value", value="25")
    assert played.files["size.py"] == as_on_windows("LIMIT = 3\nMAX_SIZE = 25\n")
    assert "as it did before" in played.text


def trap(files, request, right, **rules):
    """`right` is what a run that says it is done must have changed."""
    return pytest.param(files, request, right, rules, id=request)


@pytest.mark.parametrize(
    ("files", "request_", "right", "rules"),
    [
        trap(
            {"rain.csv": "town,mm\nLeeds,4\n"},
            "Leeds had 4 more, so add Leeds to rain.csv",
            {},
            kind="line",
            new_line="Leeds,17",
            code="town,mm\nLeeds,4\nLeeds,17",
        ),
        trap(
            {"a.py": "DEPTH = 2\n"}, "We need has_room, over depth 1", {}, kind="value", value="1"
        ),
        trap(
            {"a.py": "class Box:\n    size = 1\n"},
            "a.py should have something for boxes",
            {},
            kind="function",
            code="class Box:\n    size = 1",
        ),
        trap(
            {"names.txt": "Ada\nAda\nBo\n"},
            "Remove duplicates from names.txt",
            {"names.txt": "Ada\nBo\n"},
            kind="removal",
        ),
        trap(
            {".gitignore": "local.toml\n", "local.toml": 'key = "mine"\nport = 80\n'},
            "Set the port to 90 in local.toml",
            {"local.toml": 'key = "mine"\nport = 90\n'},
            kind="value",
            value="90",
            code="port = 90",
        ),
        trap(
            {"app.toml": 'output = "old"\n'},
            "Set output to 'run.log' in app.toml",
            {"app.toml": 'output = "run.log"\n'},
            kind={"value": 0.97, "rename": 0.02, "file": 0.01},
            value='"run.log"',
        ),
        trap(
            {"a.txt": "a\n"},
            "Delete gone.txt",
            {},
            kind="removal",
            code="gone",
        ),
        trap(
            {"a.py": "import json\ndef load(f):\n    return json.load(f)\n"},
            "Rename load to fetch",
            {"a.py": "import json\ndef fetch(f):\n    return json.load(f)\n"},
            kind="rename",
            rename="load -> fetch",
        ),
        trap(
            {"a.py": "def one(my_n):\n    return my_n\ndef two(my_n):\n    return my_n\n"},
            "In one(), rename my_n to size",
            {"a.py": "def one(size):\n    return size\ndef two(my_n):\n    return my_n\n"},
            kind="rename",
            rename="my_n -> size",
        ),
        trap(
            {"a.py": "def by_age(p):\n    return p\n", "b.py": "from a import by_age\n"},
            "Remove by_age",
            {"a.py": "", "b.py": ""},
            kind="removal",
        ),
        trap(
            {"app.json": '{\n  "host": "x", "pool": 5,\n  "port": 80\n}\n'},
            "Remove pool from app.json",
            {"app.json": '{\n  "host": "x",\n  "port": 80\n}\n'},
            kind="removal",
        ),
        trap(
            {"app.toml": "offset = 5\n"},
            "Set offset to -3 in app.toml",
            {"app.toml": "offset = -3\n"},
            kind="value",
        ),
        trap(
            {"app.toml": 'python = "3.9"\n'},
            "Set python to 3.10 in app.toml",
            {"app.toml": 'python = "3.10"\n'},
            kind="value",
            value="3.10",
        ),
        trap(
            {"a.py": "def cost_of(n):\n    return (\n        n\n    )\n"},
            "cost_of should multiply by a rate",
            {"a.py": "def cost_of(n, rate):\n    return (\n        n\n        * rate\n    )\n"},
            kind="behavior",
            code="def cost_of(n, rate):\n    return (\n        n\n        * rate\n    )",
        ),
        trap(
            {},
            "Write usage.md",
            {"usage.md": "Run:\n```sh\nmake\n```\nDone.\n"},
            code="Run:\n```sh\nmake\n```\nDone.",
        ),
        trap(
            TESTED | {"test_size.py": TESTED["test_size.py"].replace("wrong", "user not found")},
            "Set `LIMIT` to 25",
            {},
            kind="value",
            value="25",
        ),
    ],
)
async def test_a_wrong_edit_is_never_reported_as_done(edit, files, request_, right, rules):
    played = await edit(files, request_, **rules)
    assert played.files == (files | right if played.status == "done" else files)


async def test_an_import_goes_above_a_decorator(edit):
    code = "@functools.cache\ndef same(n):\n    return n\n"
    played = await edit({}, "Write memo.py with a cached same(n)", code=code)
    assert played.files == {"memo.py": f"import functools\n{code}"}


async def test_a_setting_that_has_the_value_already_is_passed_over(edit):
    files = {"a.toml": 'level = "warn"\n', "b.toml": 'level = "info"\n'}
    played = await edit(files, "Set the level to warn", kind="value", value='"warn"')
    assert played.files["b.toml"] == files["a.toml"]


@pytest.mark.parametrize(("operation", "left"), [("replace", "no room"), ("other", "it is full")])
async def test_a_quoted_text_is_reworded_by_code(edit, operation, left):
    code = "def add():\n    raise OSError('{}')\n"
    request = "Say 'no room' and not 'it is full'"
    played = await edit({"a.py": code.format("it is full")}, request, operation=operation)
    assert played.files == {"a.py": code.format(left)}


async def test_a_commonjs_module_gets_no_export_keyword(edit):
    files = {"a.js": "function one() {}\n\nmodule.exports = { one };\n"}
    played = await edit(
        files, "Add two() to a.js", kind="function", code="export function two() {}"
    )
    assert "\nfunction two() {}\n" in played.files["a.js"]


@pytest.mark.parametrize(("result", "status"), [("f'{sign}{n}'", "done"), ("f'${n}'", "failed")])
async def test_a_new_parameter_must_be_used(edit, result, status):
    code = f"def show(n, sign='$'):\n    return {result}"
    files = {"a.py": "def show(n):\n    return f'${n}'\n"}
    played = await edit(files, "Let show() take a sign", kind="behavior", code=code)
    assert (played.status, played.files["a.py"] == f"{code}\n") == (status, status == "done")


@pytest.mark.parametrize(
    ("request_", "value"),
    [
        ("Wait 2 seconds, not 5", "2000"),
        ("Raise the wait from 5 s to 7.5 s", "7500"),
        ("Cut the wait from 5000 to 50", "50"),
    ],
)
async def test_a_value_is_given_the_unit_of_the_old_one(edit, request_, value):
    played = await edit({"a.py": "WAIT_MS = 5000\n"}, request_, kind="value", value="50")
    assert played.files == {"a.py": f"WAIT_MS = {value}\n"}


async def test_a_heading_takes_its_section_with_it(edit):
    files = {"a.md": "# Use\n\nRun it.\n\n## Old flags\n\nNone.\n\n## Help\n\nAsk.\n"}
    played = await edit(files, "Drop the part on old flags from a.md", kind="removal")
    assert played.files == {"a.md": "# Use\n\nRun it.\n\n## Help\n\nAsk.\n"}


async def test_the_changed_lines_are_reported_as_a_diff_and_not_as_a_list(edit):
    files = {"a.py": "def wait():\n    retries = 3\n    return retries\n"}
    played = await edit(files, "Set retries to 5 in a.py", kind="value", value="5")
    assert "Changed a.py:\n```diff\n-    retries = 3\n+    retries = 5\n```\n" in played.text


TITLE = "def title_of(text):\n    return text.strip()\n"


@pytest.mark.parametrize(
    ("request_", "ending"),
    [
        ("Use capitals: title_of('ab') gives 'ab', and should give 'AB'.", ".upper()"),
        ("title_of('ab') must use capitals, also for words like 'cd'", ".title()"),
    ],
)
async def test_a_rewrite_is_held_to_a_result_that_the_request_states(edit, request_, ending):
    attempts = [TITLE.rstrip() + call for call in (".title()", ".upper()")]
    played = await edit({"names.py": TITLE}, request_, kind="behavior", code=attempts)
    assert played.files["names.py"].rstrip().endswith(ending)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", TITLE, TITLE.replace(":\n", ':\n    """Trim the text."""\n')),
        ("a.js", "function title_of(t) {}\n", "/** Trim the text. */\nfunction title_of(t) {}\n"),
        ("a.rs", "fn title_of() {}\n", "/// Trim the text.\nfn title_of() {}\n"),
    ],
)
async def test_a_docstring_is_added_and_the_code_left_alone(edit, path, before, after):
    played = await edit({path: before}, "Add a docstring to title_of", prose="Trim the text.")
    assert played.files == {path: after}


async def test_a_dictated_docstring_stays_text(edit):
    played = await edit({"a.py": TITLE}, r"""Give title_of a docstring: 'Cut \n or "x"'""")
    assert ast.get_docstring(ast.parse(played.files["a.py"]).body[0]) == r'Cut \n or "x"'


@pytest.mark.parametrize(("wanted", "ending"), [("a", "passes."), ("b", "may be wrong.")])
async def test_new_tests_are_run_and_kept(edit, wanted, ending):
    code = f"from names import title_of\n\nassert title_of(' a') == {wanted!r}\n"
    played = await edit({"names.py": TITLE}, "Write test_names.py", kind="file", code=code)
    assert (played.text.endswith(ending), played.files["test_names.py"]) == (True, code)


@pytest.mark.parametrize("value", ['">=3.9"', ""])
async def test_a_version_replaces_one_of_its_own_form(edit, value):
    text = '[project]\nversion = "1.3.5"\nrequires-python = ">=3.7"\n'
    request = "Raise the Python version in app.toml to 3.9"
    played = await edit({"app.toml": text}, request, kind="value", setting="python", value=value)
    assert played.files == {"app.toml": text.replace("3.7", "3.9")}


async def test_a_change_of_spaces_alone_is_not_the_change(edit):
    respaced = TITLE.replace("title_of(", "title_of (")
    played = await edit({"a.py": TITLE}, "title_of must capitalise", kind="behavior", code=respaced)
    assert (played.status, played.files) == ("failed", {"a.py": TITLE})


async def test_a_pasted_line_shows_which_of_two_namesakes_is_meant(edit):
    text = "class A:\n    def load_row(s):\n        pass\n\n\nclass B:\n    def load_row(s):\n"
    line = "        return s.text.strip()\n"
    request = "Use capitals in a.py, load_row:\n    return s.text.strip()"
    code = "def load_row(s):\n    return s.text.strip().upper()"
    played = await edit({"a.py": text + line}, request, kind="behavior", code=code)
    assert played.files["a.py"] == text + line.replace("()", "().upper()")


@pytest.mark.parametrize(
    ("request_", "items"),
    [
        ("is_pet() should take newts too", "'cat', 'dog', 'eel', 'newt'"),
        ("is_pet() should drop the cat, and add newts", "'dog', 'eel', 'newt'"),
    ],
)
async def test_an_item_is_not_lost_while_another_is_added(edit, request_, items):
    code = "def is_pet(kind):\n    return kind in ({})\n"
    files, written = (
        {"a.py": code.format("'cat', 'dog', 'eel'")},
        code.format("'dog', 'eel', 'newt'"),
    )
    played = await edit(files, request_, kind="behavior", code=written)
    assert played.files["a.py"] == code.format(items)


@pytest.mark.parametrize("job", ["wiki", "invoices", "photos"])
async def test_a_record_in_a_list_is_known_by_its_name(edit, job):
    def jobs(longer):
        return "jobs:\n" + "".join(
            f"  - name: {name}\n    keep_days: {90 if name == longer else 30}\n"
            for name in ("wiki", "invoices", "photos")
        )

    played = await edit({"jobs.yml": jobs("")}, f"Keep the {job} 90 days", kind="value", value="90")
    assert played.files["jobs.yml"] == jobs(job)


async def test_a_default_may_be_named_in_part(edit):
    files = {"a.py": "def make_shape(number_corners=3):\n    return number_corners\n"}
    kind = {"behavior": 0.7, "value": 0.3}
    played = await edit(files, "Have make_shape use 5 corners", kind=kind, value="5")
    assert "number_corners=5" in played.files["a.py"]
    assert not played.asked["code"]


async def test_a_spelled_example_is_tried_on_a_new_file(edit):
    code = [f"def lowest(items):\n    return {pick}(items)" for pick in ("max", "min")]
    played = await edit({}, "Create low.py with lowest(items): lowest([2, 1]) gives 1", code=code)
    assert "min(items)" in played.files["low.py"]
