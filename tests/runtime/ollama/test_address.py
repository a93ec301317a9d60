from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import UsageError
from stilts.runtime.ollama.address import parse_address


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("0.0.0.0:9", "http://127.0.0.1:9"),
        (":9", "http://127.0.0.1:9"),
        ("[::]:9", "http://[::1]:9"),
        ("::1", "http://[::1]:11434"),
        ("[0:0::1]", "http://[::1]:11434"),
        ("localhost", "http://localhost:11434"),
        ("Box.example:9", "http://box.example:9"),
        (' "box.example:9/" ', "http://box.example:9"),
        ("box.example:66000", "http://box.example:11434"),
        ("box.example:port", "http://box.example:11434"),
        ("http://box.example", "http://box.example:80"),
        ("https://box.example/llm/", "https://box.example:443/llm"),
        ("ollama.com", "https://ollama.com:443"),
    ],
)
def test_an_address_is_read_as_ollama_reads_it(text, url):
    assert parse_address(text, "OLLAMA_HOST").url == url


@pytest.mark.parametrize("text", ["ftp://box", "two words", "box:0", "a:b:c", "box\x1b"])
def test_a_bad_address_names_its_source(text):
    with pytest.raises(UsageError, match=r"OLLAMA_HOST is .* such as"):
        parse_address(text, "OLLAMA_HOST")


def test_a_secret_is_refused_and_not_repeated():
    with pytest.raises(UsageError, match="login") as caught:
        parse_address("https://me:secret@box", "OLLAMA_HOST")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "ours"),
    [("0.0.0.0", True), ("::1", True), ("box.example", False), ("https://localhost", False)],
)
def test_a_server_is_started_only_for_a_plain_loopback_address(text, ours):
    assert parse_address(text, "OLLAMA_HOST").can_be_served == ours


_PIECES = st.sampled_from(["http://", "https://", "[", "]", ":", "::", "/", "1", "0.0.0.0", "a"])


@given(st.lists(_PIECES | st.text(max_size=2), max_size=6).map("".join))
def test_any_text_is_a_url_that_reads_back_alike_or_a_usage_error(text):
    try:
        address = parse_address(text, "OLLAMA_HOST")
    except UsageError as error:
        assert str(error).isprintable()
    else:
        parts = urlsplit(address.url)
        assert (parts.hostname, parts.port) == (address.host, address.port)
        assert parse_address(address.url, "OLLAMA_HOST") == address
