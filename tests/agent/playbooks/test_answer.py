import pytest

from tests.support.narrow import PLAIN_SERVER

SHOP = {
    "mail.py": 'RETRY_LIMIT = 4\n\n\ndef send_mail(to):\n    """Deliver a letter by SMTP."""\n',
    "cart.py": 'def drop_stale(carts):\n    """Forget abandoned carts."""\n    carts.clear()\n',
}


@pytest.mark.parametrize("server", [{}, PLAIN_SERVER])
@pytest.mark.parametrize(
    ("question", "rules", "start", "source"),
    [
        ("What forgets abandoned carts?", {"sought": "function"}, "`drop_stale`", "cart.py:1-3"),
        ("What is the retry limit?", {"sought": "number"}, "`RETRY_LIMIT = 4`", "mail.py:1"),
        ("Which file delivers letters?", {"sought": "file"}, "mail.py", "mail.py:4-5"),
        ("What does send_mail use?", {"sought": "text", "prose": "SMTP."}, "SMTP.", "mail.py:5"),
        (
            "How does drop_stale work?",
            {"intent": "explain", "explanation": "calls `carts.clear`."},
            "`drop_stale` calls `carts.clear`.",
            "cart.py:1-3",
        ),
    ],
)
async def test_an_answer_cites_its_place(play, question, rules, start, source, server):
    played = await play(SHOP, question, server=server, **rules)
    assert played.text.startswith(start)
    assert (played.sources[0], played.files) == (source, SHOP)


@pytest.mark.parametrize(
    "question", ["Where is parse_invoice?", "What is in tax.py?", "Where are zebras painted?"]
)
async def test_it_abstains_when_the_thing_is_not_there(play, question):
    played = await play(SHOP, question, prose="In mail.py.")
    assert played.text.startswith("Not found:")
    assert played.sources == []


@pytest.mark.parametrize("intent", ["search", "explain"])
@pytest.mark.parametrize("claim", ["SMTP on port 587.", "SMTP by `open_relay`.", 'SMTP, "fast".'])
async def test_a_claim_that_no_evidence_holds_is_not_shown(play, claim, intent):
    rules = {"intent": intent, "sought": "text", "prose": claim, "explanation": claim}
    played = await play(SHOP, "What does send_mail use?", **rules)
    assert played.text.startswith("I am not sure.")
    assert claim not in played.text


@pytest.mark.parametrize("text", ["", "{}\n"])
async def test_a_file_with_no_words_is_no_crash(play, text):
    assert (await play({"app.js": text}, "What is in app.js?", sought="text")).status == "done"


async def test_code_alone_says_where_a_name_is_defined(play):
    played = await play(SHOP, "Which file defines drop_stale?", sought="file", prose="None does.")
    assert played.text == "`drop_stale` is defined in cart.py."


async def test_the_function_that_uses_a_named_class_is_found(play):
    files = {
        "a.py": "class LateError(Exception):\n    pass\n\n\ndef check():\n    raise LateError\n"
    }
    played = await play(files, "What raises LateError?", sought="function")
    assert played.text.startswith("`check` in a.py")


async def test_a_limit_that_only_a_message_states_is_found(play):
    code = "def hire(crew, crew_bonus=0):\n    raise ValueError('A crew needs 5 trained sailors')\n"
    question = "How many trained sailors does a crew need?"
    assert (await play({"a.py": code}, question, sought="number", prose="5.")).text[:2] == "5."


async def test_a_neighbour_that_shares_no_word_with_the_question_can_be_chosen(play):
    files = {"a.py": "def boat_name():\n    pass\n\n\ndef keel():\n    pass\n"}
    played = await play(files, "What steadies the boat?", sought="function", which="keel")
    assert "`keel` in a.py" in played.text.partition("\n")[0]


TESTED = {
    "pool.py": "IDLE_SECONDS = 90\n",
    "tests/test_pool.py": (
        "SLOW_SECONDS = 7\n\n\n"
        "def test_a_worker_exits_after_its_idle_seconds():\n    start(idle_seconds=0.01)\n"
    ),
}


@pytest.mark.parametrize(
    ("question", "sought", "start"),
    [
        ("After how many idle seconds does a worker exit?", "number", "`IDLE_SECONDS = 90`"),
        ("Which file says when an idle worker exits?", "file", "pool.py"),
        ("How many is SLOW_SECONDS?", "number", "`SLOW_SECONDS = 7`"),
        ("Which file tests that a worker exits?", "file", "tests/test_pool.py"),
    ],
)
async def test_tests_are_evidence_only_when_they_are_asked_about(play, question, sought, start):
    played = await play(TESTED, question, sought=sought)
    assert played.text.startswith(start)
    assert "0.01" not in played.text


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (
            "class Pool:\n    worker_count: int = Field(\n        default=6,\n    )\n",
            "worker_count",
        ),
        ("def main(p):\n    p.add_argument('-w', '--worker-count', default=6)\n", "--worker-count"),
        ("@click.option('--worker-count', default=6)\ndef main():\n    pass\n", "--worker-count"),
    ],
)
async def test_a_default_is_known_by_its_field_or_option(play, code, name):
    played = await play({"a.py": code}, "What is the worker count?", sought="number")
    assert played.text.startswith(f"`{name} = 6`")


BANK = """def check_open(account):
    if account.frozen:
        raise errors.FrozenError("frozen")


def withdraw(account, amount):
    check_open(account)
    if amount < 0:
        raise ValueError("negative amount")
    if amount > account.balance:
        raise Overdrawn(
            "not enough money"
        )
"""


@pytest.mark.parametrize(
    ("question", "exception", "line"),
    [
        ("What does withdraw() raise if there is not enough money?", "Overdrawn", 11),
        ("Which exception comes from withdraw() for a frozen account?", "FrozenError", 3),
        ("What should I catch around withdraw()?", "ValueError", 9),
    ],
)
async def test_an_exception_is_read_from_the_code(play, question, exception, line):
    played = await play({"bank.py": BANK}, question)
    assert played.text.startswith(f"`{exception}`")
    assert played.sources[0] == f"bank.py:{line}"


async def test_a_number_that_has_nothing_to_do_with_the_question_is_no_answer(play):
    files = {"parts.py": "".join(f"def part{n}():\n    pass\n" for n in range(1_000))}
    files["query.py"] = "class Reader:\n    # Tokens above this halt a projection.\n    STOP = 10\n"
    question = "After what timeout does the reader stop a projection?"
    played = await play(files, question, sought="number", keywords="timeout")
    assert played.text.startswith("Not found:")


async def test_an_explanation_does_not_end_by_announcing_code(play):
    said = "calls `carts.clear`.\n\nHere is an example:"
    played = await play(SHOP, "How does drop_stale work?", intent="explain", explanation=said)
    assert played.text == "`drop_stale` calls `carts.clear`."


async def test_where_something_is_done_is_code_and_not_a_constant(play):
    files = {"form.py": "REQUIRED_FIELD = 2\n\n\ndef check_required_fields(form):\n    pass\n"}
    played = await play(files, "Where are required fields checked?", sought="text")
    assert played.text.startswith("`check_required_fields`")


async def test_a_named_class_has_the_first_claim_to_a_number(play):
    files = {"a.py": "MAX_ROW_SIZE = 9\n\n\nclass RowCache:\n    DEFAULT_SIZE = 4\n"}
    played = await play(files, "What is the size of a new RowCache?", sought="number")
    assert "`DEFAULT_SIZE = 4`" in played.text.partition("\n")[0]
