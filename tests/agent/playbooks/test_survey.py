import subprocess

import pytest

SHOP = {
    "README.md": "# Shop\n\nShop sells teapots by post.\n",
    "shop/cart.py": (
        "class Cart:\n"
        "    def _check(self):\n        pass\n\n"
        "    def total(self, tax=0):\n        return add_up([])  # TODO tax\n\n\n"
        "def add_up(prices):\n    return sum(prices)\n\n\n"
        "def add_up_twice(prices):\n    return 2 * sum(prices)\n"
    ),
    "shop/menu.js": "// TODO ``` icons\nfunction draw() {}\n",
    "tools/pack.py": "from shop.cart import add_up\n",
}


async def test_the_uses_of_a_name_are_listed_with_their_owners(play):
    played = await play(SHOP, "Where is add_up used?", survey="all matches")
    assert played.text.startswith("Lines with `add_up`: 3\n")
    assert "shop/cart.py:6 in Cart.total: return add_up([])" in played.text
    assert "add_up_twice" not in played.text
    assert "tools/pack.py:1" in played.sources


@pytest.mark.parametrize(("where", "count"), [("", 2), (" in menu.js", 1)])
async def test_the_model_picks_the_word_and_code_finds_it(play, where, count):
    played = await play(SHOP, f"List the TODO comments{where}", survey="all matches", word="TODO")
    assert played.text.startswith(f"Lines with `TODO`: {count}\n````\n")


async def test_a_plural_finds_its_singular(play):
    played = await play(SHOP, "Any TODOs?", survey="all matches", word="TODOs")
    assert played.text.startswith("Lines with `TODO`: 2\n")


async def test_a_word_that_no_line_has_is_not_found(play):
    played = await play(SHOP, "List the FIXME comments", survey="all matches", word="FIXME")
    assert played.text.startswith("Not found:")


async def test_a_long_list_says_how_much_is_left_out(play):
    played = await play({"a.py": "tick_count = 0\n" * 75}, "grep tick_count", survey="all matches")
    assert played.text.startswith("Lines with `tick_count`: 75\n")
    assert played.text.endswith("(15 more)")


@pytest.mark.parametrize(
    ("asked", "title"),
    [
        ("What files are here?", "Files in this folder: 4"),
        ("What is in shop/?", "Files in shop: 2"),
        ("How many Python files?", "Files ending in .py in this folder: 2"),
        ("list the .py files under tools", "Files ending in .py in tools: 1"),
    ],
)
async def test_files_are_listed_by_folder_and_type(play, asked, title):
    assert (await play(SHOP, asked, survey="all files")).text.partition("\n")[0] == title


async def test_a_class_is_outlined_with_its_public_methods_first(play):
    lines = (await play(SHOP, "What can `Cart` do?", survey="all definitions")).text.split("\n")
    assert lines[0] == "Definitions in `Cart`: 2"
    assert ["total" in lines[2], "_check" in lines[3]] == [True, True]


async def test_a_file_is_outlined_without_its_methods(play):
    played = await play(SHOP, "What is defined in cart.py?", survey="all definitions")
    assert played.text.startswith("Definitions in shop/cart.py: 3\n")
    assert "total" not in played.text


async def test_an_overview_comes_from_the_readme_and_the_index(play):
    played = await play(SHOP, "What is this for?", survey="an overview", prose="It sells teapots.")
    assert played.text.startswith("It sells teapots.\nThe central files:")
    assert "shop/cart.py" in played.text
    assert played.sources == ["README.md"]


async def test_history_comes_from_git(play, tmp_path):
    (tmp_path / "old.py").write_text("x = 1\n")
    for line in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m Begin"):
        subprocess.run(["git", *line.split()], cwd=tmp_path, check=True, capture_output=True)
    played = await play({"new.py": "y = 2\n"}, "What is new?", survey="git history")
    assert "?? new.py" in played.text
    assert " Begin\n" in played.text


async def test_a_doubtful_choice_is_left_to_the_other_playbooks(play):
    played = await play(
        SHOP,
        "Where is add_up defined?",
        survey={"all matches": 0.4, "one answer": 0.3, "all files": 0.3},
    )
    assert not played.text.startswith("Lines with")
