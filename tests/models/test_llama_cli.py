import asyncio
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.models.llama_cli import Output
from tests.support.programs import script
from tests.support.runtime import eventually

ASKING = """
import asyncio, sys
from stilts.core.messages import Message
from stilts.core.model import Request
from stilts.models.llama_cli import LlamaCliModel
from stilts.models.settings import Sampling

async def main():
    model = LlamaCliModel("m", sys.argv[1:], "", 4096, Sampling())
    await anext(model.stream(Request([Message.user("Hi.")])))

asyncio.run(main())
"""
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


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a signal for a parent's death")
async def test_a_program_that_is_still_reading_dies_with_a_killed_stilts(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pid = tmp_path / "pid"
    program = script(tmp_path / "slow", f"echo $$ > pid; mv pid '{pid}'; exec sleep 60")
    with subprocess.Popen([sys.executable, "-c", ASKING, program]) as stilts:
        try:
            await eventually(pid.exists)
            child = psutil.Process(int(pid.read_text()))
        finally:
            stilts.kill()
    with suppress(psutil.NoSuchProcess):
        for _ in range(100):
            if has_ended := child.status() == psutil.STATUS_ZOMBIE:
                break
            await asyncio.sleep(0.05)
        child.kill()
        assert has_ended
