"""The codec, against plan9port's as python-9p wraps it."""

from contextlib import suppress
from dataclasses import astuple

import py9p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stilts.frontends.ninep import wire

u8, u16, u32, u64 = (st.integers(0, 2**bits - 1) for bits in (8, 16, 32, 64))
offset = st.integers(0, 2**63 - 1)
text = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
qid = st.builds(wire.Qid, u8, u32, u64)
stat = st.builds(wire.Stat, u16, u32, qid, u32, u32, u32, offset, text, text, text, text)
messages = st.one_of(
    st.builds(wire.Tversion, u32, text),
    st.builds(wire.Tauth, u32, text, text),
    st.builds(wire.Tattach, u32, u32, text, text),
    st.builds(wire.Tflush, u16),
    st.builds(wire.Twalk, u32, u32, st.lists(text, max_size=16).map(tuple)),
    st.builds(wire.Rwalk, st.lists(qid, max_size=16).map(tuple)),
    st.builds(wire.Topen, u32, u8),
    st.builds(wire.Ropen, qid, u32),
    st.builds(wire.Tcreate, u32, text, u32, u8),
    st.builds(wire.Tread, u32, offset, u32),
    st.builds(wire.Twrite, u32, offset, st.binary(max_size=40)),
    st.builds(wire.Twstat, u32, stat),
    st.builds(wire.Rstat, stat),
    st.builds(wire.Rerror, text),
    st.builds(wire.Rclunk),
)


@settings(max_examples=300)
@given(u16, messages)
def test_a_message_survives_both_codecs(tag, message):
    data = wire.encode(tag, message)
    theirs = py9p.decode_message(data)
    assert (type(theirs).__name__, theirs.tag) == (type(message).__name__, tag)
    assert wire.decode(theirs.to_bytes()) == (tag, message)


@given(st.lists(stat, max_size=4))
def test_directory_entries_have_their_fields_in_order(stats):
    entries = list(map(wire.encode_entry, stats))
    assert [astuple(py9p.Dir.from_bytes(entry)) for entry in entries] == list(map(astuple, stats))
    assert list(wire.decode_entries(b"".join(entries))) == stats


@given(messages, st.data())
def test_a_message_that_is_cut_or_padded_is_malformed(message, data):
    whole = wire.encode(1, message)
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    for wrong in (cut, whole + b"\0"):
        for framed in (wrong, len(wrong).to_bytes(4, "little") + wrong[4:]):
            with pytest.raises(wire.MalformedError):
                wire.decode(framed)


@settings(max_examples=500)
@given(messages, st.dictionaries(st.integers(4, 80), u8, min_size=1, max_size=4))
def test_damaged_bytes_give_a_message_or_the_one_error(message, damage):
    data = bytes(damage.get(at, byte) for at, byte in enumerate(wire.encode(1, message)))
    with suppress(wire.MalformedError):
        tag, decoded = wire.decode(data)
        assert decoded is None or wire.decode(wire.encode(tag, decoded)) == (tag, decoded)
