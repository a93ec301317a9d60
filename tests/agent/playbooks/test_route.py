import pytest

from tests.support.cli import stilts
from tests.support.narrow import PLAIN_SERVER

PORTS = {"a.toml": "port = 80\n", "b.toml": "port = 81\n"}
SET = {"intent": "edit", "kind": "value"}


@pytest.mark.parametrize("rules", [{"intent": "reply"}, {"intent": "search", "scope": "git"}])
async def test_a_general_question_is_answered_directly(play, rules):
    played = await play(PORTS, "Who wrote Emma?", reply="Jane Austen.", **rules)
    assert (played.status, played.text, played.sources) == ("done", "Jane Austen.", [])


async def test_piped_text_goes_to_the_model_with_the_question(play):
    played = await play(PORTS, "What colour?", material="The door is red.", reply="Red.")
    assert played.text == "Red."
    assert "The door is red." in played.asked["reply"][0]


@pytest.mark.parametrize("intent", ["dance", "run"])
async def test_what_no_playbook_serves_goes_to_the_free_loop(play, intent):
    played = await play(PORTS, "Do the usual.", intent=intent, reply="What is the usual?")
    assert (played.text, played.files) == ("What is the usual?", PORTS)


async def test_a_vague_question_is_not_taken_for_an_edit(play):
    rules = {"intent": {"edit": 0.7, "search": 0.3}, "kind": "value", "value": "90"}
    assert (await play(PORTS, "Should the port be 90?", **rules)).files == PORTS


@pytest.mark.parametrize(("code", "status"), [(0, "done"), (3, "failed")])
async def test_a_command_is_run_and_its_ending_reported(play, code, status):
    files = {"job.py": f"print('tide' * 2)\nraise SystemExit({code})\n"}
    played = await play(files, "Run `python job.py`", intent="run")
    assert (played.status, "```\ntidetide\n" in played.text) == (status, True)


@pytest.mark.parametrize(("without", "is_found"), [((), True), (("second-route",), False)])
async def test_documents_are_read_when_the_table_has_nothing(play, without, is_found):
    files = {"rent.csv": "flat,deposit\nA,\n", "lease.md": "# Terms\n\nThe deposit is 900 euros.\n"}
    rules = {"select": "MAX(deposit) FROM data", "prose": "900 euros."}
    settings = {"agent__without": without}
    played = await play(files, "What is the deposit?", settings=settings, **rules)
    assert played.text.startswith("900 euros." if is_found else "Not found:")


@pytest.mark.parametrize("server", [{}, PLAIN_SERVER])
@pytest.mark.parametrize(
    "rules",
    [
        {"in_full": "Set the port to 90 in b.toml"},
        {"in_full": "Set the port to 77 in b.toml", "swap": "a.toml -> b.toml"},
    ],
)
async def test_a_follow_up_repeats_the_request_for_another_file(play, rules, server):
    requests = "Set the port to 90 in a.toml", "now do the same for b.toml"
    played = await play(PORTS, *requests, value="90", server=server, **SET, **rules)
    assert played.files == dict.fromkeys(PORTS, "port = 90\n")


async def test_each_part_of_a_request_is_done(play):
    request = "Set the port to 90 in a.toml and set the port to 91 in b.toml"
    played = await play(PORTS, request, value=["90", "91"], **SET)
    assert played.files == {"a.toml": "port = 90\n", "b.toml": "port = 91\n"}


async def test_a_part_that_fails_takes_back_the_others(play):
    request = "Set the port to 90 in a.toml and make things nicer in b.toml"
    played = await play(PORTS, request, value=["90", ""], **SET)
    assert (played.status, played.files) == ("failed", PORTS)
    assert "nicer in b.toml" in played.error


async def test_a_denied_edit_changes_nothing(play):
    settings = {"approve": "ask", "allow": False}
    played = await play(PORTS, "Set the port to 90 in a.toml", value="90", settings=settings, **SET)
    assert (played.status, played.files) == ("denied", PORTS)


async def test_a_question_after_an_edit_does_not_repeat_it(play):
    def intent(request):
        return "search" if "?" in request.messages[-1].text else "edit"

    rules = {"intent": intent, "kind": "removal", "swap": "a.toml -> b.toml"}
    played = await play(PORTS, "Delete a.toml", "What is in b.toml?", **rules)
    assert list(played.files) == ["b.toml"]


async def test_a_follow_up_keeps_its_own_file(play):
    requests = "Set the port to 90 in a.toml", "use 91 for b.toml"
    rules = {"in_full": "Set the port to 91 in a.toml", "value": ["90", "91"]}
    assert (await play(PORTS, *requests, **SET, **rules)).files["a.toml"] == "port = 90\n"


async def test_an_acknowledgement_does_not_repeat_the_edit(play):
    request = "Add 'milk' to list.txt"

    def intent(asked):
        return "edit" if "milk" in asked.messages[-1].text else "reply"

    rules = {"intent": intent, "kind": "line", "in_full": request, "new_line": "add milk"}
    played = await play({"list.txt": "tea\n"}, request, "that is it", reply="Good.", **rules)
    assert played.files == {"list.txt": "tea\nmilk\n"}


async def test_a_question_about_a_result_changes_nothing(play):
    files = {"calc.py": "def add(a, b):\n    return a + b\n"}
    played = await play(files, "Does add(2, 3) return -1?", intent={"search": 0.85, "fix": 0.15})
    assert played.files == files


@pytest.mark.parametrize(
    ("files", "request_"),
    [
        (PORTS, "Set the port to 90 in a.toml and b.toml"),
        ({"box.py": "def box(width=1, height=2):\n    pass\n"}, "Set width to 90 and height to 90"),
    ],
)
async def test_half_a_request_is_not_done(play, files, request_):
    played = await play(files, request_, value="90", **SET)
    assert played.status != "done" or "".join(played.files.values()).count("90") == 2


async def test_a_memory_is_shown_where_the_files_have_nothing(play, tmp_path):
    stilts("memory", "add", "Releases are cut on Fridays", cwd=tmp_path)
    played = await play(PORTS, "When are releases cut?")
    assert played.text.startswith("Not found:") and "Fridays" in played.text


async def test_running_and_then_mending_is_a_repair(play):
    test = "from calc import add\n\nassert add(2, 3) == 5\n"
    files = {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": test}
    played = await play(files, "Run the checks, then sort it out", intent=["run", "fix"])
    assert "a + b" in played.files["calc.py"]


async def test_a_complaint_before_a_question_changes_nothing(play):
    files = {"web.py": "def throttle():\n    return 429\n"}
    rules = {"intent": ["fix", "search"], "sought": "function", "code": "def throttle():\n    1"}
    played = await play(files, "Users get 429s. Which function throttles them?", **rules)
    assert (played.sources, played.files) == (["web.py:1-2"], files)


async def test_a_name_with_digits_is_looked_up(play):
    files = {"errors.py": "class UTF8Error(ValueError):\n    pass\n"}
    rules = {"intent": {"reply": 0.85, "search": 0.15}, "sought": "text", "prose": "ValueError."}
    assert (await play(files, "UTF8Error extends what", **rules)).sources == ["errors.py:1"]


async def test_a_vague_follow_up_is_answered_from_the_files(play):
    files = {"cost.csv": "kind,cost\nbus,3\ntea,4\n"}
    played = await play(
        files,
        "What did the bus cost in cost.csv?",
        "and tea?",
        in_full="What did the tea cost?",
        scope={"encyclopedia": 0.6, "project": 0.4},
        select=[f"SUM(cost) FROM data WHERE kind = '{kind}'" for kind in ("bus", "tea")],
    )
    assert (played.text[:2], played.sources) == ("4\n", ["cost.csv"])


async def test_a_near_miss_in_the_readme_gives_way_to_a_setting(play):
    files = {"README.md": "# App\n\nThe worker uses memory.\n", "a.toml": "worker_memory = 64\n"}
    played = await play(files, "How much memory has the worker?", sought="number", prose="9.")
    assert "worker_memory = 64" in played.text


async def test_an_order_to_work_out_a_figure_leaves_the_table_alone(play):
    files = {"rain.csv": "town,mm\nLeeds,4\nLeeds,5\n"}
    odds = {"edit": 0.8, "calculate": 0.15, "search": 0.05}
    played = await play(files, "Tot up the mm in rain.csv", intent=odds, select="SUM(mm) FROM data")
    assert (played.text[:2], played.files) == ("9\n", files)


@pytest.mark.parametrize(
    ("files", "question"),
    [
        ({"config.py": "RETRIES = 3\n"}, "What is RETRIES?"),
        ({"lease.txt": "The rent is 3 coins a month.\n"}, "How much is the rent?"),
    ],
)
async def test_a_question_that_sounds_general_is_still_tried_on_the_files(play, files, question):
    rules = {"intent": "search", "scope": {"encyclopedia": 0.7, "project": 0.3}, "sought": "number"}
    played = await play(files, question, value="3", prose="3 coins a month.", **rules)
    assert played.sources[0].startswith(*files)


@pytest.mark.parametrize(
    ("request_", "is_changed"),
    [
        ("Could you set the port to 90 in a.toml?", True),
        ("Something holds the port in a.toml. Find it, and, please set it to 90.", True),
        ("How do I open a.toml, and set the port to 90", False),
        ("Set the port to 90 in a.toml, they said. Would that work?", False),
        ("Could you set the port to 90 in a.toml without changing the file?", False),
    ],
)
async def test_an_order_is_not_taken_for_a_search(play, request_, is_changed):
    odds = {"search": 0.9, "edit": 0.1}
    played = await play(PORTS, request_, intent=odds, kind="value", value="90")
    assert (played.files != PORTS) == is_changed


async def test_a_follow_up_question_keeps_its_verb(play):
    files = {"mail.py": "def send_mail():\n    pass\n"}
    requests = "Which file has send_mail?", "ok, and what test covers it?"
    played = await play(files, *requests, in_full="Which test has send_mail?", swap="file -> test")
    assert played.asked["intent"][-1] == "About send_mail: ok, and what test covers it?"


@pytest.mark.parametrize(
    ("question", "is_invented"),
    [("What is this project for?", False), ("Not about this project: who wrote Emma?", True)],
)
async def test_the_project_is_not_described_from_general_knowledge(play, question, is_invented):
    rules = {"intent": {"reply": 0.85, "explain": 0.15}, "scope": "encyclopedia", "reply": "Music."}
    assert ((await play(PORTS, question, **rules)).text == "Music.") == is_invented


async def test_a_command_needs_no_backticks(play):
    played = await play(PORTS, """Run python3 -c "print(6 * 7); print('ok')\"""", intent="run")
    assert played.text.endswith("succeeded.\n```\n42\nok\n```")


@pytest.mark.parametrize(
    ("request_", "is_changed"),
    [("The port ought to be 90.", True), ("Tell me why the port should be 90.", False)],
)
async def test_a_complaint_is_not_taken_for_a_search(play, request_, is_changed):
    played = await play(PORTS, request_, intent={"search": 0.8, "edit": 0.2}, value="90")
    assert (played.files != PORTS) == is_changed
