"""What the free loop does for a model, and what it will not let the model claim."""

import pytest

from stilts.agent.guards import review
from stilts.agent.guards.checks import claims_tests_pass
from stilts.agent.guards.claims import false_claim
from stilts.agent.guards.named_files import unambiguous_files
from stilts.agent.guards.orders import orders_a_change
from stilts.app.wiring import Launch
from stilts.core.events import Failure, ToolFinished
from stilts.workspace.paths import Workspace
from tests.support.files import lay_out
from tests.support.model import ScriptedModel, calls, talking_to

FILES = {"src/app.py": "timeout = 5\n", "test.sh": "grep -q 30 src/app.py\n"}
EDIT = calls("edit_file", path="src/app.py", old="5", new="30")
TEST = calls("run_shell", command="sh test.sh")


def nudges(model):
    return [m.text for m in model.requests[-1].messages if m.from_harness]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What is in src/app.py?", {"src/app.py": 0}),
        ("Explain App.py.", {"src/app.py": 0}),
        ("(see .\\src\\app.py:40)", {"src/app.py": 40}),
        ('File "src/app.py", line 7, in main', {"src/app.py": 7}),
        ("What's in 'my notes.txt', and the Makefile?", {"my notes.txt": 0, "Makefile": 0}),
        ("Is util.py used, or src, os.path, ../outside.txt or gone.py?", {}),
        ("Makefile a/util.py b/util.py app.py", {"Makefile": 0, "a/util.py": 0, "b/util.py": 0}),
    ],
)
def test_a_file_is_named_when_just_one_in_the_workspace_fits(tmp_path, text, expected):
    names = ("src/app.py", "my notes.txt", "Makefile", "a/util.py", "b/util.py", "../outside.txt")
    lay_out(tmp_path / "root", dict.fromkeys(names, "x"))
    assert unambiguous_files(text, Workspace(tmp_path / "root")) == expected


async def test_a_named_file_is_shown_before_the_model_is_asked_and_again_once_it_changes(tmp_path):
    model = ScriptedModel(otherwise="A timeout.")
    async with talking_to(model, tmp_path, FILES) as talk:
        assert (await talk.ask("What does app.py set?")).sources == ["src/app.py:1"]
        _, asked, shown = model.requests[0].messages
        assert (asked.text, shown.from_harness) == ("What does app.py set?", True)
        assert shown.text.endswith("1: timeout = 5")
        await talk.ask("Is app.py long?")
        assert model.last_said == "Is app.py long?"
        lay_out(tmp_path, {"src/app.py": "timeout = 6\n"})
        await talk.ask("And app.py now?")
        assert model.last_said.endswith("1: timeout = 6")


async def test_named_files_share_the_room_of_one_result(tmp_path):
    long = "".join(f"line {n}\n" for n in range(1, 5000))
    files = {"a.txt": long, "b.txt": long, "c.bin": b"\0\1"}
    model = ScriptedModel("They are alike.", context_window=8192)
    async with talking_to(model, tmp_path, files) as talk:
        assert (await talk.ask("Compare a.txt, b.txt:3000 and c.bin")).status == "done"
    assert "1: line 1\n" in model.last_said
    assert "3000: line 3000" in model.last_said
    assert "c.bin" not in model.last_said
    assert len(model.last_said) < 5000


@pytest.mark.parametrize(
    "options", [{"agent__without": ["named-files"]}, {"launch": Launch(no_tools=True)}]
)
async def test_no_file_is_opened_without_the_aid_or_without_tools(tmp_path, options):
    async with talking_to(ScriptedModel("No idea."), tmp_path, FILES, **options) as talk:
        await talk.ask("What does app.py set?")
    assert not talk.seen(ToolFinished)


async def test_results_are_numbered_through_the_session_and_labelled(tmp_path):
    read, search = calls("read_file", path="src/app.py"), calls("search_code", query="grep")
    model = ScriptedModel(read, search, calls("read_file", path="no"), "5.", EDIT, TEST, "Done.")
    async with talking_to(model, tmp_path, FILES, approve="all") as talk:
        await talk.ask("What is the timeout?")
        await talk.ask("Raise it.")
    heads = [m.text.split("\n")[0] for m in model.requests[-1].messages if m.role == "tool"]
    assert [head for head in heads if head.startswith("[E")] == [
        "[E1 whole file, 100% match]",
        "[E2 excerpt, 0% match]",
        "[E5 run]",
    ]


async def test_a_false_report_of_a_change_is_challenged_and_can_be_made_true(tmp_path):
    model = ScriptedModel("I updated src/app.py.", EDIT, "I updated src/app.py.")
    async with talking_to(model, tmp_path, FILES) as talk:
        finished = await talk.ask("Raise the timeout.")
    assert nudges(model) == [review.UNMADE_CHANGE.nudge]
    assert (finished.status, finished.changed) == ("done", ["src/app.py"])


async def test_a_false_report_that_is_repeated_fails_the_run(tmp_path):
    async with talking_to(ScriptedModel(otherwise="The file has been saved."), tmp_path) as talk:
        finished = await talk.ask("Write a poem to disk.")
    assert (finished.status, finished.changed) == ("failed", [])
    assert "change that was not made" in talk.seen(Failure)[0].error


@pytest.mark.parametrize(
    ("text", "record", "is_false"),
    [
        ("Created a.py with the function.", {}, True),
        ("I've also updated b.py.", {"changed": ["a.py"]}, True),
        ("I updated src/a.py.", {"changed": ["src/a.py"]}, False),
        ("I replaced os.path with pathlib.", {"changed": ["a.py"]}, False),
        ("I added up the rows, e.g. the first two.", {}, False),
        ("The cache file is created by setup.py.", {}, False),
        ("```\nI wrote a.py\n```", {}, False),
        ("Updated a.py to retry", {"quoting": True}, False),
        ("I updated a.py.", {"quoting": True}, True),
        ("Removed old.py in 2.0.", {"seen": "12: - removed `old.py`"}, False),
    ],
)
def test_a_claim_of_a_change_is_told_from_a_description(text, record, is_false):
    assert bool(false_claim(text, **{"changed": []} | record)) is is_false


@pytest.mark.parametrize(
    ("steps", "proven"),
    [
        ([EDIT, TEST], True),
        ([EDIT, TEST, calls("run_shell", command="exit 1")], True),
        ([EDIT], False),
        ([EDIT, calls("run_shell", command="cat test.sh")], False),
        ([TEST, calls("run_shell", command="true")], False),
        ([EDIT, TEST, calls("edit_file", path="src/app.py", old="30", new="7")], False),
        ([EDIT, TEST, calls("run_shell", command="echo x = 1 > src/app.py")], False),
    ],
)
async def test_tests_pass_only_if_they_did_since_the_last_change(tmp_path, steps, proven):
    model = ScriptedModel(*steps, otherwise="All tests pass.")
    async with talking_to(model, tmp_path, FILES, approve="all") as talk:
        finished = await talk.ask("Raise the timeout.")
    assert finished.status == ("done" if proven else "failed")
    assert nudges(model) == ([] if proven else [review.UNPROVEN_PASS.nudge])


async def test_checks_are_reported_from_the_record_and_count_in_later_turns(tmp_path):
    model = ScriptedModel(EDIT, TEST, "Done.", "Yes, the tests pass.")
    async with talking_to(model, tmp_path, FILES, approve="all") as talk:
        assert (await talk.ask("Raise the timeout.")).checks == ["sh test.sh: passed"]
        assert (await talk.ask("Is it good?")).status == "done"


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Fixed, and all 12 tests now pass.", True),
        ("I changed it to 30 and the tests are passing", True),
        ("The test suite passed successfully.", True),
        ("Run pytest to confirm the tests pass.", False),
        ("I could not check that the tests pass.", False),
        ("It merges when the checks pass.", False),
        ("The test passes a fixture to it.", False),
        ("The tests do not pass.", False),
    ],
)
def test_a_claim_that_tests_pass_is_told_from_talk_of_it(text, claims):
    assert claims_tests_pass(text) is claims


@pytest.mark.parametrize(
    "steps",
    [
        [calls("edit_file", path="src/app.py", old="5", new="6"), TEST],
        [calls("edit_file", path="src/app.py", old="absent", new="6")],
    ],
    ids=["the tests fail", "the edit is refused"],
)
async def test_a_task_that_the_record_shows_undone_fails_whatever_the_answer(tmp_path, steps):
    model = ScriptedModel(*steps, "That should do it.")
    async with talking_to(model, tmp_path, FILES, approve="all") as talk:
        finished = await talk.ask("Raise the timeout.")
    assert (finished.status, finished.content) == ("failed", "That should do it.")


async def test_a_citation_needs_the_file_to_have_been_seen(tmp_path):
    cited = "It is set in src/app.py:1, for db.example.com:5432."
    model = ScriptedModel(cited, calls("search_code", query="timeout"), cited)
    async with talking_to(model, tmp_path, FILES) as talk:
        assert (await talk.ask("Where is the timeout?")).status == "done"
    assert nudges(model) == [review.UNSEEN_FILE.nudge]


async def test_an_answer_about_piped_text_may_describe_its_changes_and_results(tmp_path):
    model = ScriptedModel("Updated lib/x.py:3 to retry. All tests passed.")
    async with talking_to(model, tmp_path) as talk:
        assert (await talk.ask("Sum it up.", "+++ b/lib/x.py\n+retry()\n3 passed")).status == "done"


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("Set the timeout in app.py to 30.", True),
        ("In src/app.py, rename timeout to limit", True),
        ("app.py is slow. Please remove the sleep.", True),
        ("Create a file called notes.md with a title", True),
        ("Two tests are failing. Fix them.", True),
        ("pytest is failing, look into it and repair it", True),
        ("Compare get and set in app.py", False),
        ("How do I change the timeout in app.py?", False),
        ("Add up the numbers in app.py", False),
        ("Update me on app.py", False),
        ("Create a summary of app.py", False),
        ("Fix the grammar: me and him goes home.", False),
        ("Rewrite app.py in Go, but don't save it.", False),
        ("Fix app.py if it is broken.", False),
    ],
)
def test_only_a_plain_order_counts_as_asking_for_a_change(tmp_path, request_, expected):
    lay_out(tmp_path, FILES)
    assert orders_a_change(request_, Workspace(tmp_path)) is expected


async def test_an_order_that_is_only_talked_about_is_sent_back_once_and_then_fails(tmp_path):
    model = ScriptedModel(otherwise="Use timeout = 30.")
    async with talking_to(model, tmp_path, FILES) as talk:
        assert (await talk.ask("Set the timeout in app.py to 30.")).status == "failed"
    assert nudges(model).count(review.UNTRIED_CHANGE.nudge) == 1


async def test_an_order_that_is_carried_out_after_the_challenge_is_done(tmp_path):
    model = ScriptedModel("Use timeout = 30.", EDIT, "It is 30 now.")
    async with talking_to(model, tmp_path, FILES) as talk:
        finished = await talk.ask("Set the timeout in app.py to 30.")
    assert (finished.status, finished.changed) == ("done", ["src/app.py"])
