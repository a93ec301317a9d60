from hypothesis import given
from hypothesis import strategies as st

from stilts.models.llama_cli import Output

replies = st.text(st.sampled_from([*"ab é€\n", "[", "]"]), max_size=60)


def read(printed, size, stops=()):
    output, data, text = Output(stops), printed.encode(), ""
    for at in range(0, len(data), size):
        text += output.feed(data[at : at + size])
        if output.stopped:
            break
    rest, cut_off = output.finish()
    return text + rest, cut_off


@given(replies, st.integers(1, 40))
def test_the_programs_last_words_are_not_the_reply(reply, size):
    assert read(f"{reply} [end of text]\n\n\n", size) == (reply, False)
    assert read(f"{reply}\n\n", size) == (reply, True)
    assert read(f"Assistant: {reply}\n\n", size) == (reply, True)
    quoting = f"{reply} [end of text]\n\n\n{reply}"
    assert read(f"{quoting} [end of text]\n\n\n", size) == (quoting, False)


@given(replies, st.integers(1, 40), st.sampled_from(["\n", "ab", " ", "€" * 30]))
def test_a_reply_ends_at_its_first_stop_however_it_arrives(reply, size, stop):
    text, cut_off = read(f"{reply} [end of text]\n\n\n", size, [stop])
    assert (text, cut_off) == (reply.partition(stop)[0], False)
