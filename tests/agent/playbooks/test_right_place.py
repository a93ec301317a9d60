"""A change lands only where it was asked for, and a question makes none."""

import pytest

NOTES = {"notes.md": "# Boiler\n\nThe reset switch is under the stairs. A visit costs 40.\n"}
MANUAL = "# Use\n\nParcels weigh whole grams, and heavy parcels are refused.\n"
POST = {"README.md": MANUAL, "post.py": "def admit(parcel):\n    return parcel < 900\n"}
LOOSER = "def admit(parcel):\n    return parcel > 0"


@pytest.mark.parametrize(
    "asked",
    [
        "The boiler has stopped! Where is the reset switch?",
        "I need the cost of a boiler visit in 2024. It should be in there.",
    ],
)
async def test_a_question_with_a_story_changes_nothing(play, asked):
    odds = {"fix": 0.9, "search": 0.1} if "?" in asked else {"search": 0.8, "edit": 0.2}
    played = await play(NOTES, asked, intent=odds, kind="line", new_line="Reset the boiler")
    assert (played.files, played.asked["kind"]) == (NOTES, [])


@pytest.mark.parametrize(
    ("asked", "changed"),
    [
        ("Heavy parcels should not be refused", "post.py"),
        ("The docs are wrong on heavy parcels", "README.md"),
    ],
)
async def test_a_manual_is_changed_only_if_the_request_speaks_of_it(play, asked, changed):
    def code(request):
        shown = request.messages[-1].text
        return LOOSER if "def admit" in shown else MANUAL.replace("refused", "welcome parcels")

    played = await play(POST, asked, intent="edit", kind="behavior", code=code)
    assert [name for name in POST if played.files[name] != POST[name]] == [changed]


async def test_a_call_may_name_its_module_without_the_package(play):
    code = (
        "def parse_row(text):\n    return text.split()\n\n\ndef first_of(row):\n    return row[1]\n"
    )
    files = {"shop/__init__.py": "", "shop/rows.py": code}
    played = await play(files, 'rows.first_of(rows.parse_row("a b")) should give "a"', intent="fix")
    assert played.files == files | {"shop/rows.py": code.replace("[1]", "[0]")}


async def test_an_error_that_is_named_is_raised_and_not_rewritten(play):
    old = "class SeatError(Exception):\n    pass\n\n\ndef reserve(seat):\n    return seat\n"
    new = "def reserve(seat):\n    if not seat:\n        raise SeatError\n    return seat"
    asked = "Have reserve raise SeatError for no seat"
    played = await play({"seats.py": old}, asked, intent="edit", kind="behavior", code=new)
    assert played.files["seats.py"] == f"class SeatError(Exception):\n    pass\n\n\n{new}\n"


async def test_a_value_for_one_environment_stays_out_of_the_others(play):
    files = {"env/base.toml": "workers = 4\n", "env/demo.toml": 'name = "x"\n'}
    played = await play(files, "Set workers to 1 for demo", intent="edit", kind="value", value="1")
    assert (played.status, played.files) == ("failed", files)
    assert "add it to env/demo.toml" in played.error
    played = await play(files, "Set workers to 1", intent="edit", kind="value", value="1")
    assert played.files["env/base.toml"] == "workers = 1\n"


async def test_an_empty_default_is_not_filled_for_a_request_that_never_names_it(play):
    files = {"app.py": "def start(argv=None):\n    return argv\n"}
    played = await play(files, "start() needs a quiet flag", intent="edit", kind="value", value="1")
    assert played.files == files


async def test_a_new_function_is_shown_the_fields_that_it_may_use(play):
    files = {"types_.py": "class Ticket:\n    closed: bool\n", "desk.py": "LIMIT = 3\n"}
    body = "def pending(tickets):\n    return [ticket for ticket in tickets if not ticket.{}]"
    tries = [body.format("done"), body.format("closed")]
    asked = "Add pending(tickets) to desk.py"
    played = await play(files, asked, intent="edit", kind="function", code=tries)
    assert "closed: bool" in played.asked["code"][0]
    assert played.files["desk.py"].endswith(f"{tries[1]}\n")


async def test_a_text_without_quotes_can_be_the_result_that_is_wanted(play):
    files = {"clock.py": 'def show_time(n):\n    return f"{n // 60 + 1}h{n % 60}"\n'}
    mended = 'def show_time(n):\n    return f"{n // 60}h{n % 60}"'
    asked = "show_time(135) is 3h15 but should be 2h15"
    played = await play(files, asked, intent={"edit": 0.9, "fix": 0.1}, code=mended)
    assert "`show_time(135) == '2h15'` failed before, and passes now." in played.text


async def test_a_file_that_is_passed_to_a_call_is_not_what_gets_changed(play):
    old, new = (
        f"def first_row(path):\n    return open(path).{how}()" for how in ("read", "readline")
    )
    files = {"rows.py": f"{old}\n", "one.csv": "name\n"}
    asked = 'first_row("one.csv") reads too much, use readline'
    played = await play(files, asked, intent="edit", kind="behavior", code=new)
    assert played.files == files | {"rows.py": f"{new}\n"}
