import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.workspace.settings import WorkspaceSettings
from stilts.workspace.text import decode, read_text

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"))
ENDINGS = st.text("ab\r\n\f")


@given(TEXT)
@example("")
@example("é")
@example("Ã©Ã¨â€™ mojibake that was saved as UTF-8")
@example("\x1b[31m╔═╗\x07 ¿¡§¶ ±±± ®©™")
@example("# coding: cp1252\nname = 'Zoë'\n")
@example("+/v8 starts like a UTF-7 signature")
@example("x" * 20_000 + "é")
def test_valid_utf8_is_never_misread(text):
    file = decode(text.encode())
    assert (file.raw, file.encoding, file.bom) == (text, "utf_8", False)


@given(TEXT, st.sampled_from(["utf_8", "utf_16_le", "utf_16_be"]))
def test_a_byte_order_mark_is_hidden_and_written_back(text, encoding):
    data = f"\ufeff{text}".encode(encoding)
    file = decode(data)
    assert file.raw == text
    assert file.encode(file.text) == data


@pytest.mark.parametrize(
    "text", ["é", "café", "€5 \u2013 “naïve”", "x" * 20_000 + "ß", "Größe\n" * 9]
)
def test_cp1252_is_read(text):
    assert decode(text.encode("cp1252")).text == text


@given(st.binary())
def test_any_bytes_are_refused_or_written_back_unchanged(data):
    try:
        file = decode(data)
    except ToolError as error:
        assert "binary" in str(error)
    else:
        assert file.encode(file.text) == data


@given(ENDINGS)
def test_any_mix_of_line_endings_is_written_back_unchanged(text):
    file = decode(text.encode())
    assert file.encode(file.text) == text.encode()


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_line_endings_read_alike(ending):
    assert decode(f"a{ending}b\fc{ending}".encode()).text == "a\nb\fc\n"


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0", b"\x81\x8d", "a".encode("utf_32")])
def test_binary_is_refused(data):
    with pytest.raises(ToolError, match="binary"):
        decode(data)


def test_a_large_file_is_refused_with_the_limit(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(ToolError, match=r"big is too large.*the limit is 10"):
        read_text(tmp_path / "big", 10)
    with pytest.raises(ToolError, match=r"workspace\.max_file_bytes allows 10"):
        read_text(tmp_path / "big", WorkspaceSettings(max_file_bytes=10))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_refused_without_opening_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ToolError, match="not a regular file"):
        read_text(tmp_path / "pipe", 10)
