from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.knowledge.index import Index
from stilts.knowledge.terms import match, rank, terms
from stilts.knowledge.words import words
from stilts.workspace.paths import Workspace
from tests.support.files import lay_out

PROJECT = {
    "shop/cart.py": '''"""A customer's basket."""
MAX_ITEMS = 50

def remove_item(cart, item):
    cart.items.remove(item)

def normalizeColor(value):
    return value.lower()

def report(cart):
    return len(cart.items), MAX_ITEMS
''',
    "shop/mail.py": '''"""Sending receipts by mail."""

class Mailer:
    def __init__(self, timeout=30):
        self.timeout = timeout

    def check_timeout(self):
        return self.timeout is None
''',
    "shopping/notes.md": "# 配送\n送料は無料です。\n",
    "tests/test_cart.py": "def test_remove_item():\n    remove_item(cart, item)\n",
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    lay_out(root, PROJECT)
    with closing(Index(Workspace(root), tmp_path_factory.mktemp("index"))) as index:
        index.refresh()
        index.embed()
        yield index


@pytest.mark.parametrize(
    ("question", "line"),
    [
        ("Which function deletes an entry?", "def remove_item("),
        ("Where are colours normalised?", "def normalizeColor("),
        ("What is the maximum number of items?", "MAX_ITEMS = 50"),
        ("What is the default timeout?", "timeout=30"),
        ("Which file sends receipts?", "Sending receipts"),
        ("normalize_color", "def normalizeColor("),
        ("送料", "送料は無料"),
    ],
)
def test_the_answer_comes_first(index, question, line):
    assert line in index.search(question)[0].text


def test_a_search_keeps_to_the_given_paths(index):
    assert {p.path for p in index.search("remove item", paths=["tests"])} == {"tests/test_cart.py"}
    assert index.search("送料", paths=["shop"]) == []


def test_what_is_absent_is_not_found(index):
    assert index.search("Which function launches the rocket?") == []
    assert index.unknown_words("Which function removes a rocket?") == ["rocket"]
    assert index.search("remove rocket")[0].coverage < index.search("remove item")[0].coverage


@pytest.mark.parametrize("syntax", ['"', "NOT", "name:", "NEAR(", "*", "^", "-", "{", "';--", "\0"])
def test_query_syntax_is_only_text(index, syntax):
    assert index.search(f"{syntax} receipts {syntax}")[0].path == "shop/mail.py"
    assert index.mentions(f"{syntax} receipts") == []


@given(st.text(st.characters(exclude_categories=()), max_size=30))
def test_any_text_can_be_asked(index, text):
    assert len(index.search(text, limit=2, vectors=True)) <= 2
    assert all(passage.path in PROJECT for passage in index.definitions(text))
    assert set(index.mentions(text)) <= set(PROJECT)


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_splits_into_the_same_words_as_other_text(text):
    assert [*words(text), "é"] == words(f"{text} é")


def test_identifiers_and_prose_have_the_same_terms():
    assert terms("parseHTTPHeaders") == terms("PARSE_HTTP_HEADER") == terms("parsing http headers")


def test_texts_are_ranked_without_an_index():
    texts = ["the weather", "delete a file", "remove the old folder"]
    assert [position for position, *_ in rank("delete old directories", texts)] == [2, 1]
    assert (match("old folder", texts[2]), match("old folder", texts[0])) == (1, 0)
