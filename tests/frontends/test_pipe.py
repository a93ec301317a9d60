"""`stilts pipe`, as another program drives it."""

import asyncio
import io
import json
import subprocess
import threading
from contextlib import contextmanager
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stilts.app import feed
from stilts.app.hub import Hub
from stilts.app.wiring import Launch
from stilts.core.errors import UsageError
from stilts.frontends.pipe import lines
from stilts.frontends.pipe.pipe import Pipe
from tests.support import cli
from tests.support.extensions import install_package
from tests.support.server import call, hang

EDIT = call("write_file", path="note.txt", content="hello\n")
PROMPT = b'{"cmd": "prompt", "text": "Go."}\n'
NAMES = [*lines._COMMANDS, "dance"]
KEYS = ["text", "skill", "value", "approvalId", "allow", "scope", "questionId", "attachments"]


class Driver:
    def __init__(self, process):
        self.process = process
        self.seen = []

    def send(self, cmd, **fields):
        self.process.stdin.write(json.dumps({"cmd": cmd, **fields}).encode() + b"\n")
        self.process.stdin.flush()

    def until(self, kind):
        for line in self.process.stdout:
            self.seen.append(event := json.loads(line))
            if event["type"] == kind:
                return event
        pytest.fail(f"There was no {kind} in {self.seen}")


@contextmanager
def piped(folder, *options):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*cli.COMMAND, "pipe", *options], cwd=folder, **streams) as process:
        try:
            yield Driver(process)
        finally:
            process.kill()


async def events_from(folder, data, **flags):
    async with Hub(Launch(folder), flags) as hub:
        await Pipe(hub, io.BytesIO(data), sink := io.BytesIO()).run()
    return list(map(json.loads, sink.getvalue().split(b"\n")[:-1]))


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def test_a_conversation_with_an_approval_a_cancellation_and_a_change_of_session(
    model_server, tmp_path
):
    model_server.queue("Earlier.", EDIT, "Written.", hang("Well"))
    earlier = cli.session_of(cli.stilts("ask", "Hello.", cwd=tmp_path).stderr)
    with piped(tmp_path, "--approve", "ask") as pipe:
        pipe.send("prompt", text="Write a note.")
        pipe.send("approval", approvalId=pipe.until("approval_requested")["approvalId"], allow=True)
        assert pipe.until("run_finished")["changed"] == ["note.txt"]
        pipe.send("prompt", text="More.")
        pipe.until("message_delta")
        for refused in ("prompt", "compact"):
            pipe.send(refused, text="Now.")
            assert "in progress" in pipe.until("error")["error"]
        pipe.send("inspect")
        assert pipe.until("inspect")["messages"][-1]["content"] == "More."
        pipe.send("cancel")
        assert pipe.until("run_finished")["status"] == "canceled"
        assert [event["seq"] for event in pipe.seen] == list(range(1, len(pipe.seen) + 1))
        pipe.send("command", text=f"/resume {earlier}")
        assert pipe.until("session_opened")["messages"][-1]["content"] == "Earlier."
        pipe.send("command", text="/exit")
        assert (pipe.process.wait(), pipe.process.stderr.read()) == (0, b"")


def test_what_a_plug_in_prints_is_kept_off_stdout(model_server, tmp_path, monkeypatch):
    source = (
        "from stilts import Effect, tool\n@tool(Effect.READ)\n"
        "def noisy(context) -> str:\n 'Print.'\n print('NOISE', flush=True)\n return 'x'\n"
    )
    install_package(tmp_path, monkeypatch, "own", source, "[stilts.plugins]\nnoisy = own\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    model_server.queue(call("noisy"), "Done.")
    done = cli.stilts("pipe", cwd=tmp_path, stdin=PROMPT)
    assert (done.returncode, done.stderr) == (0, "NOISE\n")
    assert cli.events_in(done.stdout)[-1]["content"] == "Done."


def test_a_session_that_cannot_open_is_one_error_event(tmp_path):
    done = cli.stilts("pipe", "--resume-id", "missing", cwd=tmp_path)
    assert ([event["type"] for event in cli.events_in(done.stdout)], done.returncode) == (
        ["error"],
        2,
    )


def test_it_ends_when_its_reader_has_gone(model_server, tmp_path):
    with piped(tmp_path) as pipe:
        pipe.until("session_assigned")
        pipe.process.stdout.close()
        pipe.send("inspect")
        assert (pipe.process.wait(), pipe.process.stderr.read()) == (1, b"")


@pytest.mark.parametrize(("mode", "status"), [("ask", "denied"), ("all", "done")])
async def test_after_the_input_the_run_finishes_with_nobody_to_ask(
    model_server, tmp_path, mode, status
):
    model_server.queue(call("ask_user", question="Which?"), EDIT, "Well.")
    events = await events_from(tmp_path, b"\xef\xbb\xbf" + PROMPT.strip(), approve=mode)
    assert (events[0]["type"], events[-1]["status"]) == ("session_opened", status)
    assert (tmp_path / "note.txt").exists() == (mode == "all")


async def test_each_bad_line_is_one_error_and_the_next_is_obeyed(
    model_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 2000)
    bad = [b"hello", b"\xff", b"[]", b'{"cmd": []}', b'{"cmd": "prompt"}', b"[" * 1500]
    bad += [b'{"cmd": "set_think", "value": "hard"}', b'{"cmd": "answer", "questionId": "x"}']
    bad += [b" " * size + b'{"cmd": "inspect"}' for size in (1982, 1983, 2001, 9000)]
    model_server.queue("Fine.")
    prompt = '{"cmd": "prompt", "text": "a\u2028b", "skill": null, "new": 1}\r\n'.encode()
    events = await events_from(tmp_path, b"\n\r\n".join([*bad, prompt]))
    assert (len(of_type(events, "error")), events[-1]["content"]) == (len(bad), "Fine.")
    assert model_server.chats[0]["messages"][-1]["content"] == "a\u2028b"


async def test_the_line_after_a_resume_goes_to_the_resumed_session(model_server, tmp_path):
    model_server.queue("First.", "Second.")
    earlier = (await events_from(tmp_path, PROMPT))[-1]["chatId"]
    sent = [{"cmd": "command", "text": f"/resume {wanted}"} for wanted in ("missing", earlier)]
    data = "".join(f"{json.dumps(line)}\n" for line in sent).encode() + PROMPT
    end = (await events_from(tmp_path, data))[-1]
    assert (end["chatId"], end["content"]) == (earlier, "Second.")


async def test_a_stalled_reader_does_not_hold_up_the_run(model_server, tmp_path, monkeypatch):
    class Stalled(io.BytesIO):
        def write(self, data):
            released.wait()
            return super().write(data)

    released, sink = threading.Event(), Stalled()
    monkeypatch.setattr(feed, "KEPT_EVENTS", 5)
    model_server.queue(answer := " ".join(map(str, range(50))))
    async with Hub(Launch(tmp_path)) as hub:
        running = asyncio.create_task(Pipe(hub, io.BytesIO(PROMPT), sink).run())
        while not model_server.chats or hub.sessions:
            await asyncio.sleep(0.01)
        released.set()
        await running
    events = cli.events_in(sink.getvalue())
    assert ("not read in time" in events[-6]["error"], events[-1]["content"]) == (True, answer)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
objects = st.fixed_dictionaries(
    {"cmd": st.sampled_from(NAMES) | values}, optional=dict.fromkeys(KEYS, values)
)


@settings(max_examples=200)
@given(st.binary(max_size=40) | objects.map(lambda fields: json.dumps(fields).encode()))
def test_any_line_is_a_command_that_reads_back_or_a_one_line_error(line):
    try:
        command = lines.parse(line)
    except UsageError as error:
        assert "\n" not in str(error)
    else:
        assert lines.parse(command.model_dump_json(by_alias=True).encode()) == command


@pytest.mark.parametrize("seed", range(4))
async def test_any_sequence_of_lines_ends_each_run_once(model_server, tmp_path, seed):
    random = Random(seed)
    model_server.default = lambda body: random.choice([EDIT, "Done.", "Done."])
    words = ["Go.", "on", "off", "/help", "/clear", "", 7, True, None]
    commands = [
        {"cmd": random.choice([*NAMES, "prompt", "steer"])}
        | {key: random.choice(words) for key in random.sample(KEYS[:5], 2)}
        for _ in range(150)
    ]
    data = "\n".join(json.dumps(each) for each in commands if each["cmd"] != "set_model").encode()
    events = await events_from(tmp_path, data, approve="ask")
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    runs = [event["type"] for event in events if event["type"].startswith("run_")]
    assert runs and runs == ["run_started", "run_finished"] * (len(runs) // 2)
    assert "Stilts itself" not in str(events)
