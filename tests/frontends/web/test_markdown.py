import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.frontends.web.markdown import MOST_CHARS, render


def tree(text):
    return lxml.html.fragment_fromstring(render(text), create_parent="body")


@pytest.mark.parametrize(
    ("text", "display"),
    [
        ("So $a_1 * b_2 * c$.", None),
        (r"So \( a_1 * b_2 * c \).", None),
        ("So $$a_1 * b_2 * c$$ it is.", "block"),
        (r"So \[a_1 * b_2 * c\] it is.", "block"),
        ("So:\n$$\na_1\n* b_2\n* c\n$$\nit is.", "block"),
        ("1. So:\r\n   \\[\r\n   a_1\r\n   * b_2 * c\r\n   \\]", "block"),
        ("It costs $5, and $a_1 * b_2 * c$ more.", None),
    ],
)
def test_maths_is_found_in_every_delimiter(text, display):
    [formula] = tree(text).iter("math")
    assert formula.get("display") == display
    assert [each.text for each in formula.iter("mi")] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "text",
    [
        "From $5 to $10.",
        "$5-$10, or $20/$30 (US$40).",
        "It is 5$ or 6$.",
        "Add $HOME/bin:$PATH and ${A}:${B}.",
        "Pay $5 for `$x$`.",
        "`\\(x\\)` and\n```sh\necho $a$ $$b$$\n```",
        r"\$x\$",
    ],
)
def test_prices_and_code_are_not_maths(text):
    page = tree(text)
    assert not list(page.iter("math"))
    assert page.text_content().count("$") == text.count("$")


def test_what_is_not_latex_stays_as_written():
    assert tree(r"$\nonsense{<b>}$").text_content().strip() == r"$\nonsense{<b>}$"


def test_code_is_highlighted_and_unchanged():
    code = 'def f():\n\treturn "<b style="x">"\n'
    [block] = tree(f"```Python\n{code}```").iter("code")
    assert block.text_content() == code
    assert block.find_class("k")[0].text == "def"


def test_citations_and_images_become_links_and_file_names_do_not():
    text = 'See main.py [1] [2] ![a cat](https://b.test/c.png)\n\n[1] "Words." https://a.test/p'
    links = [(a.text, a.get("href")) for a in tree(text).find("p").iter("a")]
    assert links == [("1", "https://a.test/p"), ("Image: a cat", "https://b.test/c.png")]


PIECES = [
    *"$`*[]()<>\"'\n !{}&",
    *("$$", r"\(", r"\)", "```", "](", "![", r"\text{", r"\href{", r"\color{red}", "\ud800"),
    *("<script>", "<img src=x onerror=f()>", "javascript:f()", "data:text/html,x", " style="),
    *("https://a.test/", "\n[1] ", "[1]", "|a|\n|-:|\n", "</math>", "\0"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_text_becomes_script_or_loads_anything(text):
    for element in tree(text).iter():
        assert element.tag not in ("script", "img", "style", "iframe", "svg", "form")
        assert not [name for name in element.attrib if name.startswith(("on", "src", "style"))]
        assert not element.get("href", "").strip().lower().startswith(("javascript:", "data:"))


def test_a_huge_reply_is_shown_as_text():
    assert [element.tag for element in tree("<b>*" * MOST_CHARS)] == ["pre"]
