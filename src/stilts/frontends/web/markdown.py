"""A model's Markdown as HTML that can run nothing and load nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from threading import Lock
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from stilts.frontends.prose import CODE, keep_as_text
from stilts.frontends.web.maths import maths_plugin
from stilts.knowledge.markdown import keep_deep_text

MOST_CHARS = 200_000

_MOST_HIGHLIGHTED_CHARS = 20_000
_ONE_AT_A_TIME = Lock()  # The link finder keeps state between calls.
_CITATION = re.compile(r"\[(\d{1,2})\](?!\()")
_CITED = re.compile(r"^\[(\d{1,2})\] (?:.* )?(https?://\S+)$", re.MULTILINE)
_STYLE = re.compile(r'(<[a-z][^<>]*?) style="')

_TAGS = """
    a blockquote br code div em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th
    thead tr ul math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot
    mrow ms mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover
"""
_ATTRIBUTES = """
    class style start accent accentunder columnspan depth display displaystyle fence form height
    largeop linethickness lspace mathvariant maxsize minsize movablelimits notation rowspan rspace
    scriptlevel separator stretchy symmetric voffset width
"""
_PROPERTIES = """
    border-bottom border-left border-right border-top color font-size justify-items margin-left
    math-depth math-style padding-left padding-right text-align width
"""
_CLEANER = nh3.Cleaner(
    tags=set(_TAGS.split()),
    attributes={"*": set(_ATTRIBUTES.split()), "a": {"href", "title"}},
    filter_style_properties=set(_PROPERTIES.split()),
    url_schemes={"http", "https", "mailto"},
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


@lru_cache(maxsize=512)
def rendered(text: str) -> str:
    return render(text)


def render(text: str) -> str:
    """Past `MOST_CHARS`, it is shown as plain text."""
    if len(text) > MOST_CHARS:
        return f"<pre>{escape(text)}</pre>"
    text = text.encode(errors="replace").decode()
    with _ONE_AT_A_TIME:
        html = _CLEANER.clean(_MARKDOWN.render(text, {"cited": dict(_CITED.findall(text))}))
    # The content security policy forbids the attribute, so the page applies these itself.
    return _STYLE.sub(r'\1 data-style="', html)


@lru_cache(maxsize=64)
def _highlighted(code: str, language: str) -> str:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return escape(code)
    is_long = len(code) > _MOST_HIGHLIGHTED_CHARS
    return escape(code) if is_long else highlight(code, lexer, HtmlFormatter(nowrap=True))


def _code(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    token = tokens[index]
    language = (token.info.split() or ["text"])[0].lower()[:24]
    bar = f'<div class="code-bar"><span>{escape(language)}</span></div>'
    code = _highlighted(token.content, language)
    return f'<div class="code">{bar}<pre><code>{code}</code></pre></div>'


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """A link, since loading an image would tell its server what is in the address."""
    address, label = str(tokens[index].attrs["src"]), tokens[index].content
    return f'<a href="{escape(address)}">Image: {escape(label or address)}</a>'


def _citation(state: StateInline, silent: bool) -> bool:
    """`[1]` links to the address that ends the line which starts with `[1]`."""
    found = _CITATION.match(state.src, state.pos, state.posMax)
    if silent or not (found and (address := state.env["cited"].get(found[1]))):
        return False
    link = f'<a class="cite" href="{escape(address)}" title="{escape(address)}">{found[1]}</a>'
    state.push("html_inline", "", 0).content = link
    state.pos = found.end()
    return True


_MARKDOWN = MarkdownIt("gfm-like", {"html": False, "breaks": True}).use(maths_plugin)
_MARKDOWN.use(keep_deep_text)
_MARKDOWN.use(keep_as_text, CODE)
_MARKDOWN.inline.ruler.before("link", "citation", _citation)
_MARKDOWN.add_render_rule("fence", _code)
_MARKDOWN.add_render_rule("code_block", _code)
_MARKDOWN.add_render_rule("image", _image)
if _MARKDOWN.linkify:
    _MARKDOWN.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # main.py is no address.
