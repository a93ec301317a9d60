"""What a newcomer asks of a project, often without naming anything in it."""

import pytest

SHOP = {
    "README.md": "# Shop\n\nShop sells teapots.\n\n## Installing\n\nRun make.\nThen pour.\n",
    "NEWS.md": "# News\n\n## 1.10\n\n- Lids\n- Spouts\n\n## 1.1\n\n- Handles\n- Cosies\n",
    "pyproject.toml": '[project]\nversion = "1.10"\nrequires-python = ">=3.9"\nlicense = "MIT"\n',
    ".github/workflows/test.yml": 'python-version: "3.x"\n',
    "shop/cart.py": (
        "PAD = 3\n\n\ndef add_up(prices):\n    return sum(prices)\n\n\n"
        "def label_title(title):\n    return title[:31]\n\n\n"
        "def total():\n    return add_up([])\n"
    ),
    "test_cart.py": "from shop.cart import add_up\n\n\ndef test_a():\n    assert not add_up([])\n",
}


@pytest.mark.parametrize(
    ("question", "wanted", "unwanted"),
    [
        ("What's the license?", "MIT", "1.10"),
        ("Which Python versions does it support?", ">=3.9", "3.x"),
        ("What is the version?", '"1.10"', "3.9"),
        ("How do I install it?", "Then pour.", "teapots"),
        ("What changed in 1.1?", "Cosies", "Lids"),
        ("What changed in 1.10?", "Spouts", "Handles"),
    ],
)
async def test_a_titled_part_is_quoted(play, question, wanted, unwanted):
    played = await play(SHOP, question, intent="search", sought="text")
    assert played.text.startswith("From ")
    assert wanted in played.text
    assert unwanted not in played.text


@pytest.mark.parametrize(
    ("question", "opening"),
    [
        ("how long is cart.py?", "shop/cart.py has 13 lines"),
        ("who calls add_up?", "Lines with `add_up`: 4\n```\nshop/cart.py"),
        ("Is add_up tested?", "Lines with `add_up`: 2\n```\ntest_cart.py"),
        ("Is label_title tested?", "Not found: no test file mentions label_title."),
        ("What does this project do?", "It sells teapots.\nThe central files"),
    ],
)
async def test_a_plain_survey_needs_no_choice_by_the_model(play, question, opening):
    played = await play(SHOP, question, intent="search", prose="It sells teapots.")
    assert played.text.startswith(opening)
    assert not played.asked["survey"]


@pytest.mark.parametrize("intent", ["edit", "fix"])
@pytest.mark.parametrize(
    "question", ["Is there a way to set PAD to 9?", "How do I set PAD to 9?", "Should I use PAD 9?"]
)
async def test_a_question_changes_nothing_whatever_the_model_takes_it_for(play, intent, question):
    played = await play(SHOP, question, intent=intent, kind="value", value="9")
    assert (played.status, played.files) == ("done", SHOP)


@pytest.mark.parametrize("request_", ["Can we set PAD to 9?", "How about a PAD of 9?"])
async def test_a_suggestion_is_still_an_order(play, request_):
    played = await play(SHOP, request_, intent="edit", kind="value", value="9")
    assert "PAD = 9" in played.files["shop/cart.py"]


async def test_a_question_with_nothing_to_run_is_looked_up(play):
    played = await play(SHOP, "How do I install it?", intent="run", sought="text", reply="Guess.")
    assert "Run make." in played.text


async def test_a_figure_in_the_code_beats_a_setting_that_shares_a_digit(play):
    rules = {"sought": "number", "keywords": "label title pad", "prose": "31."}
    played = await play(SHOP, "How much of the label title is kept?", intent="search", **rules)
    assert "31" in played.text


@pytest.mark.parametrize(("odds", "is_invented"), [(0.1, False), (0.25, True)])
async def test_a_miss_goes_to_the_model_only_if_it_may_be_general(play, odds, is_invented):
    scope = {"project": 1 - odds, "encyclopedia": odds}
    played = await play(SHOP, "What is a quokka?", intent="search", scope=scope, reply="A beast.")
    assert (played.text == "A beast.") == is_invented


async def test_a_term_that_the_project_lacks_is_not_explained_with_its_citations(play):
    files = SHOP | {f"docs/{n}.md": "# Terms\n\nA condition of sale.\n" for n in range(9)}
    rules = {"scope": {"project": 0.75, "encyclopedia": 0.25}, "reply": "A clash of threads."}
    played = await play(files, "What is a race condition?", intent="explain", **rules)
    assert (played.text, played.sources) == ("A clash of threads.", [])


async def test_vendored_files_are_not_central(play):
    files = SHOP | {f"vendor/{n}.py": "from vendor.util import A\n" for n in "ab"}
    files["vendor/util.py"] = "A = 1\n"
    played = await play(files, "What does this project do?", intent="search", prose="Tea.")
    assert played.text.index("shop/cart.py") < played.text.index("vendor/util.py")
