import re

import pytest

from stilts.frontends.tui.drawing import markdown as terminal
from stilts.frontends.web import markdown as web


def in_the_terminal(text):
    return "\n".join(row.text.rstrip() for row in terminal.render(text, 100))


def in_the_browser(text):
    return re.sub("<.*?>", "", web.render(text)).strip()


@pytest.mark.parametrize("shown", [in_the_terminal, in_the_browser])
@pytest.mark.parametrize(
    "text",
    [
        "Changed shop/__init__.py",
        'main.py:9: if __name__ == "__main__":',
        "12*3*4 = 144, and (a+b)*(c+d)*e",
        "x**2 + y**2",
        "SELECT COUNT(*), SUM(price*units), COUNT(*) FROM data",
        "Try src/**/*.py, *.js and lib/*.c",
    ],
)
def test_unmarked_code_loses_no_character(shown, text):
    assert shown(text) == text


@pytest.mark.parametrize("shown", [in_the_terminal, in_the_browser])
def test_emphasis_is_still_emphasis(shown):
    text = "*One*, (*two*), **3**, **a**/**b**, **H**yper, _four_, __Five__ and *six*."
    assert shown(text) == re.sub("[*_]", "", text)


def test_the_terminal_shows_maths_as_it_was_written():
    text = r"So \(a_{1}*b_{2}\) and $$\int x\,dx \\ \{y\}$$"
    assert in_the_terminal(text) == text
