"""What each file does."""

import json
import shlex
import sys

import pytest
from py9p import RemoteError

from stilts.app import feed
from stilts.frontends.ninep import nodes
from tests.support.extensions import add_program
from tests.support.ninep import BOTH, READ, WRITE
from tests.support.server import call, hang, refuse

EDIT = call("write_file", path="note.txt", content="hello\n")


def pairs(text):
    return dict(line.split("=", 1) for line in text.splitlines())


def test_the_tree_is_whole(files):
    session = files.call("session/new")
    assert files.ls("session") == ["new", "idx", session]
    assert files.ls(f"session/{session}") == ["plan", "env", "agent", "bypass"]
    assert files.ls(f"session/{session}/agent") == ["new", "main"]
    assert " ".join(files.ls(f"session/{session}/agent/main")) == (
        "cfg ctl state statewait prompt result chat feed context systemprompt usage cost tools proc"
    )


def test_a_session_is_made_from_quoted_pairs_and_outlives_its_folder(files, tmp_path, model_server):
    (folder := tmp_path / "it's here").mkdir()
    written = f"cwd={shlex.quote(str(folder))} name='my work' model=llama:other\n".encode()
    files.write(fid := files.fid("session/new", BOTH), written)
    session = files.read(fid, 100, len(written)).decode().strip()  # Where a mount reads.
    assert files.get("session/idx") == f"{session}\tidle\t{folder}\tllama\tllama:other\n"
    model_server.queue("Hello.")
    files.ask("session/my work/agent/main", "Hi.")
    files.put(f"session/{session}/plan", "1. Fix it\r\n2. Test\r\n")
    stale = files.fid(f"session/{session}/agent/main/ctl", WRITE)
    files.remove(files.fid(f"session/{session}"))
    assert files.get("session/idx") == ""
    with pytest.raises(RemoteError, match="does not exist"):
        files.write(stale, b"clear")
    assert files.call("session/new", "resume='my work'") == session
    assert files.get(f"session/{session}/agent/main/result") == "Hello.\n"
    assert files.get(f"session/{session}/plan") == "- [ ] Fix it\n- [ ] Test\n"


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("colour=red", "no key colour"),
        ("cwd=missing", "cwd: there is no folder"),
        ("name='open", "quotes"),
        ("lonely", "not key=value"),
        ("model=openai:", "Name the model"),
        ("approve=never", "approve: Input should be"),
        ("resume=nothing", "No session matches"),
    ],
)
def test_a_bad_pair_makes_no_session(files, written, told):
    with pytest.raises(RemoteError, match=told):
        files.call("session/new", written)
    assert files.get("session/idx") == ""


def test_a_prompt_is_sent_at_close_and_the_run_shows_in_every_file(
    files, model_server, monkeypatch
):
    monkeypatch.setenv("STILTS_AGENT_OUTPUT_PRICE", "100")
    agent = files.agent()
    model_server.queue(call("read_file", path="app.py"), "It is 5.")
    chat, prompt = files.fid(f"{agent}/chat", READ), files.fid(f"{agent}/prompt", WRITE)
    files.write(prompt, b"\xef\xbb\xbfWhat is ")
    files.write(prompt, b"the timeout?\r\n", 11)
    assert (files.get(f"{agent}/state"), files.read(chat)) == ("idle\n", b"")
    files.clunk(prompt)
    assert files.get(f"{agent}/result") == "It is 5.\n"
    said = files.drain(chat)
    assert said.startswith(b'[user]\nWhat is the timeout?\n\n[assistant]\n> read_file {"path"')
    assert files.stat(chat).length == len(said)
    assert pairs(files.get(f"{agent}/usage"))["output_tokens"] == "10"
    assert float(files.get(f"{agent}/cost")) == 0.001
    context = json.loads(files.get(f"{agent}/context"))
    assert context["tools"] == model_server.chats[-1]["tools"]
    assert context["system"] == model_server.chats[-1]["messages"][0]["content"]
    model_server.queue("Yes.")
    files.ask(agent, "Sure?")
    assert files.read(chat, 500, len(said)) == b"[user]\nSure?\n\n[assistant]\nYes.\n\n"


def test_the_feed_gives_every_event_once_and_ends_with_the_session(files, model_server):
    agent = files.agent()
    stream = files.fid(f"{agent}/feed", READ)
    model_server.queue("Done.")
    files.ask(agent, "Go.")
    files.put(f"{agent}/ctl", "kill")
    events = list(map(json.loads, files.drain(stream, 50).splitlines()))
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert (events[0]["type"], events[-1]["type"]) == ("session_opened", "run_finished")


def test_a_stalled_reader_is_told_what_it_lost(files, model_server, monkeypatch):
    monkeypatch.setattr(feed, "KEPT_EVENTS", 5)
    agent = files.agent()
    stream = files.fid(f"{agent}/feed", READ)
    model_server.queue(" ".join(map(str, range(50))))
    files.ask(agent, "Count.")
    lost, *kept = map(json.loads, files.read(stream).splitlines())
    assert (lost["error"], len(kept)) == (f"Events 1 to {lost['seq']} were not read in time.", 5)


def test_prompts_queue_and_stop_ends_only_the_current_run(files, model_server):
    agent = files.agent()
    model_server.queue(hang("Let me"), "Second.", refuse(400, "No such thing"))
    files.put(f"{agent}/prompt", "One.")
    files.put(f"{agent}/prompt", "Two.")
    assert model_server.hanging.wait(30)
    assert files.get(f"{agent}/state") == "thinking\n"
    files.put(f"{agent}/ctl", "stop\n")
    assert files.get(f"{agent}/result") == "Second.\n"
    with pytest.raises(RemoteError, match="No such thing"):
        files.ask(agent, "Three.")


@pytest.mark.parametrize("data", [b"\xff", b"x" * 101])
def test_no_part_of_a_refused_prompt_is_sent(files, model_server, monkeypatch, data):
    agent = files.agent()
    monkeypatch.setattr(nodes, "MAX_WRITTEN_BYTES", 100)
    files.write(prompt := files.fid(f"{agent}/prompt", WRITE), b"Delete all")
    for piece in (data, b" old logs"):
        with pytest.raises(RemoteError):
            files.write(prompt, piece)
    files.clunk(prompt)
    assert (files.get(f"{agent}/result"), model_server.chats) == ("", [])


@pytest.mark.parametrize(("order", "is_written"), [("allow {}", True), ("deny {} not now", False)])
def test_ctl_answers_an_approval(files, model_server, tmp_path, order, is_written):
    agent = files.agent("approve=ask")
    model_server.queue(EDIT, "Well.")
    files.put(f"{agent}/prompt", "Write a note.")
    key = files.waiting(agent)
    assert "+hello" in files.get(f"{agent}/ctl")
    assert f"\twaiting: {key}\t" in files.get("session/idx")
    assert files.ls(f"{agent}/../../bypass") == []
    for wrong in ("allow 0000", f"allow {key} ever", f"answer {key} yes"):
        with pytest.raises(RemoteError):
            files.put(f"{agent}/ctl", wrong)
    files.put(f"{agent}/ctl", order.format(key))
    assert key not in files.get(f"{agent}/state")
    files.get(f"{agent}/result")
    assert (tmp_path / "note.txt").exists() == is_written
    assert ("not now" in str(model_server.chats[-1])) != is_written


def test_ctl_answers_a_question_and_changes_the_session(files, model_server):
    agent = files.agent()
    model_server.queue(call("ask_user", question="Which?"), "Good.", "Summary.")
    files.put(f"{agent}/prompt", "Go.")
    files.put(f"{agent}/ctl", f"answer {files.waiting(agent)} the red one")
    files.get(f"{agent}/result")
    assert "the red one" in model_server.chats[-1]["messages"][-1]["content"]
    assert "starts from this" in files.call(f"{agent}/ctl", "rebase")
    assert "nothing to leave out" in files.call(f"{agent}/ctl", "compact")
    files.put(f"{agent}/ctl", "clear\nrename new name\nmodel llama:other\n")
    settings = pairs(files.get(f"{agent}/cfg"))
    assert (settings["name"], settings["model"]) == ("new name", "llama:other")
    assert files.get(f"{agent}/chat") == ""
    assert "changed nothing" in files.call(f"{agent}/ctl", "/diff")
    for wrong in ("dance", "rename", "stop now", "/dance", "model missing.gguf"):
        with pytest.raises(RemoteError):
            files.put(f"{agent}/ctl", wrong)


def test_cfg_changes_the_given_keys_or_none(files, model_server):
    agent = files.agent()
    before = files.get(f"{agent}/cfg")
    for wrong in ("colour=red", "max_steps=0", "cwd=/", "model=missing.gguf"):
        with pytest.raises(RemoteError):
            files.put(f"{agent}/cfg", f"think=off\n{wrong}\n")
    files.put(f"{agent}/cfg", before)
    assert files.get(f"{agent}/cfg") == before
    files.put(f"{agent}/cfg", "tools = off\r\nmax_steps=3\r\n")
    assert pairs(files.get(f"{agent}/cfg")) == pairs(before) | {"tools": "off", "max_steps": "3"}
    files.put(f"{agent}/systemprompt", "Be brief.\n")
    model_server.queue("Yes.")
    files.ask(agent, "Well?")
    assert not model_server.chats[0].get("tools")
    assert model_server.chats[0]["messages"][0]["content"] == "Be brief."
    files.put(f"{agent}/systemprompt", "")
    assert files.get(f"{agent}/systemprompt") not in ("", "Be brief.\n")


def test_a_tool_that_is_loaded_is_declared(files, model_server):
    agent = files.agent()
    assert "\ndelete_file\tunloaded\tDelete a file.\n" in files.get(f"{agent}/tools")
    files.put(f"{agent}/tools", "delete_file\n")
    assert "\ndelete_file\tloaded\t" in files.get(f"{agent}/tools")
    model_server.queue("Yes.")
    files.ask(agent, "Well?")
    assert "delete_file" in [tool["function"]["name"] for tool in model_server.chats[0]["tools"]]


def test_tools_lists_those_that_must_first_be_asked_for(files, home):
    add_program(home / "tools/shout", "cat")
    assert "shout\tunloaded\tShout a text.\n" in files.get(f"{files.agent()}/tools")


def test_a_background_task_has_the_env_and_shows_in_proc(files, model_server):
    agent = files.agent("approve=all")
    env = f"{agent}/../../env"
    files.put(env, "# Mine\nFIRST=a b=c\n")
    files.write(fid := files.fid(env, WRITE), b"SECOND=2\n", files.stat(fid).length)
    with pytest.raises(RemoteError, match="not a variable"):
        files.put(env, "export THIRD=3")
    command = 'echo "$FIRST $SECOND"; sleep 60'
    waits = call("task_output", task=1, wait=60)
    model_server.queue(call("run_shell", command=command, background=True), waits, "Stopped.")
    change = files.fid(f"{agent}/statewait", READ)
    files.put(f"{agent}/prompt", "Start it.")
    while files.read(change) != b"calling: task_output\n":
        pass
    while not (printed := files.get(f"{agent}/proc/1")):
        pass
    assert (files.ls(f"{agent}/proc"), printed) == (["1"], "a b=c 2\n")
    files.remove(files.fid(f"{agent}/proc/1"))
    assert files.get(f"{agent}/result") == "Stopped.\n"


@pytest.mark.parametrize(("verdict", "told"), [("allow\n", "far away"), ("deny", "Not allowed")])
def test_a_request_to_leave_the_sandbox_is_a_file(files, model_server, address, verdict, told):
    (outside := address.with_name("outside.txt")).write_text("far away")
    agent = files.agent()
    model_server.queue(call("run_outside", command=f"cat {outside}", path=str(outside)), "Well.")
    files.put(f"{agent}/prompt", "Read it.")
    bypass, key = f"{agent}/../../bypass", files.waiting(agent)
    assert files.ls(bypass) == [key]
    assert f"command: cat {outside}" in files.get(f"{bypass}/{key}")
    with pytest.raises(RemoteError, match="allow"):
        files.put(f"{bypass}/{key}", "maybe")
    files.put(f"{bypass}/{key}", verdict)
    assert files.ls(bypass) == []
    files.get(f"{agent}/result")
    assert told in model_server.chats[-1]["messages"][-1]["content"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names the peer's process here")
def test_a_models_command_is_no_client(files, model_server, address, monkeypatch):
    monkeypatch.setenv("STILTS_COMMANDS_SANDBOX", "none")
    agent = files.agent("approve=all")
    command = shlex.join([sys.executable, "-m", "stilts", "9p", "-a", str(address), "ls"])
    model_server.queue(call("run_shell", command=command), "Well.")
    files.ask(agent, "List them.")
    assert "closed the connection" in model_server.chats[-1]["messages"][-1]["content"]


def test_a_child_works_beside_its_parent_with_its_own_conversation(files, model_server, tmp_path):
    main = files.agent("approve=ask")
    agents = main.removesuffix("/main")
    child = f"{agents}/{files.call(f'{agents}/new', 'name=scribe think=off')}"
    model_server.queue(hang(), EDIT, "Written.", "Still here.")
    files.put(f"{main}/prompt", "PARENT")
    assert model_server.hanging.wait(30)
    files.put(f"{child}/prompt", "Write a note.")
    key = files.waiting(child)
    assert files.get(f"{main}/state") == "thinking\n"
    files.put(f"{child}/ctl", f"allow {key}")
    assert files.get(f"{child}/result") == "Written.\n"
    files.put(f"{child}/ctl", "rename clerk")
    assert files.ask(f"{agents}/clerk", "And?") == "Still here.\n"
    sent = str(model_server.chats[-1])
    assert ("Write a note." in sent, "PARENT" in sent) == (True, False)
    files.put(f"{agents}/clerk/ctl", "clear")
    assert (files.get(f"{agents}/clerk/chat"), files.get(f"{main}/chat")) == (
        "",
        "[user]\nPARENT\n\n",
    )
    files.put(f"{main}/ctl", "stop\n/undo")
    assert not (tmp_path / "note.txt").exists()
    for wrong in ("name=main", "name=clerk", "name=a/b", "cwd=/", "approve=all", "profile=none"):
        with pytest.raises(RemoteError):
            files.call(f"{agents}/new", wrong)
    files.remove(files.fid(f"{agents}/clerk"))
    assert files.ls(agents) == ["new", "main"]


def test_a_delegated_child_can_be_watched_and_killed(files, model_server):
    main = files.agent()
    agents = main.removesuffix("/main")
    model_server.queue(call("delegate", tasks=["Look."]), hang(), "It was stopped.")
    files.put(f"{main}/prompt", "Go.")
    assert model_server.hanging.wait(30)
    child = f"{agents}/{files.ls(agents)[-1]}"
    assert files.get(f"{main}/state") == "calling: delegate\n"
    assert files.get(f"{child}/chat") == "[user]\nLook.\n\n"
    files.put(f"{child}/ctl", "kill")
    assert (files.get(f"{main}/result"), files.ls(agents)) == ("It was stopped.\n", ["new", "main"])


def test_closing_a_session_ends_its_childrens_runs_and_reads(connect, model_server):
    files = connect()
    agents = files.agent().removesuffix("/main")
    child = f"{agents}/{files.call(f'{agents}/new')}"
    model_server.queue(hang())
    files.put(f"{child}/prompt", "Go.")
    assert model_server.hanging.wait(30)
    assert files.get(f"{agents}/main/state") == "idle\n"
    result, change = (files.fid(f"{child}/{name}", READ) for name in ("result", "statewait"))
    files.remove(files.fid(f"{agents}/.."))
    assert (files.read(result), model_server.disconnected.wait(30)) == (b"", True)
    assert b"".join(files.read(change) for _ in range(2)) in (b"", b"idle\n")


def test_no_result_outlasts_a_clear(files, model_server):
    model_server.queue("Hello.")
    agent = files.agent()
    assert files.ask(agent, "Hi") == "Hello.\n"
    files.put(f"{agent}/ctl", "clear")
    assert files.get(f"{agent}/result") == ""
