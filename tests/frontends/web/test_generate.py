"""Runs, models and uploads, through the API."""

import pytest

from stilts.app import feed
from tests.frontends.web.serving import events_in, running
from tests.support.inventory import ollama  # noqa: F401
from tests.support.pictures import plain
from tests.support.server import Stream, call, delta, hang, refuse, say


def texts(chat):
    return [block["text"] for turn in chat["turns"] for block in turn["blocks"]]


def test_a_run_streams_numbered_events_that_can_be_read_again(app, model):
    model.queue(say("Hello there.", thinking="A greeting."))
    response = app.api.post("/generate", json={"text": "Hi"})
    events, chat = events_in(response), response.headers["stilts-chat"]
    assert (events[0]["type"], events[-1]["content"]) == ("run_started", "Hello there.")
    assert [e["seq"] for e in events] == list(range(events[0]["seq"], events[-1]["seq"] + 1))
    assert events_in(app.api.get(f"/generate/{events[0]['runId']}")) == events
    rest = app.api.get(f"/generate/{chat}", headers={"Last-Event-ID": str(events[2]["seq"])})
    assert events_in(rest) == events[3:]
    assert app.chat(chat)["context"] == {"used": 25, "size": 16384, "counted": True}


def test_a_late_reader_gets_a_reply_that_is_longer_than_the_feed_keeps(app, model, monkeypatch):
    monkeypatch.setattr(feed, "KEPT_EVENTS", 10)
    words = [f"{number}," for number in range(50)]
    model.queue(Stream([delta(content=word) for word in words], then="hang"))
    app.start(chat := app.new(), "Count")
    live = app.when(chat, lambda found: texts(found) == ["".join(words)])
    assert (live["readout"]["phase"], live["context"]["counted"]) == ("Writing", False)
    assert "not read in time" in events_in(app.api.get(f"/generate/{chat}"))[-1]["error"]


def test_a_busy_chat_refuses_a_prompt_and_a_stopped_one_keeps_its_words(app, model):
    model.queue(hang("So far"))
    app.start(chat := app.new(), "Go")
    app.when(chat, texts)
    assert app.api.post("/generate", json={"chatId": chat, "text": "More"}).status_code == 409
    app.api.post(f"/generate/{chat}/stop").raise_for_status()
    stopped = app.when(chat, lambda found: not found["readout"])
    assert (texts(stopped), stopped["turns"][0]["status"]) == (["So far"], "canceled")
    assert model.disconnected.wait(10)


def test_a_call_is_answered_by_its_id_and_a_lasting_allowance_is_confirmed(app, model):
    model.queue(*(call("write_file", path=name, content="x") for name in "bcd"), "Done.")
    app.start(chat := app.new(), "Write")

    def decide(body, **query):
        [request] = app.when(chat, lambda found: found["waiting"])["waiting"]
        path = f"/generate/{chat}/tools/{request['toolCalls'][0]['id']}"
        return app.api.post(path, json=body, params=query).status_code

    assert decide({"text": "Call it c"}) == 204
    app.when(chat, lambda found: found["waiting"] and len(model.chats) == 2)
    assert "The user said no: Call it c" in model.chats[1]["messages"][-1]["content"]
    for scope in ("session", "always"):
        assert decide({"allow": True, "scope": scope}) == 428
    assert decide({"allow": True, "scope": "session"}, confirmed=True) == 204
    assert app.when(chat, lambda found: not found["readout"])["turns"][0]["changed"] == ["c", "d"]
    assert app.api.post(f"/generate/{chat}/tools/gone", json={}).status_code == 404


def test_a_failure_is_still_there_when_the_chat_is_opened_again(app, model):
    model.default = refuse(400, "no such model")
    app.ask(chat := app.new(), "Hi")
    app.inside(app.hub.close(chat))
    [turn] = app.chat(chat)["turns"]
    assert (turn["status"], turn["blocks"], "no such model" in turn["error"]) == (
        "failed",
        [],
        True,
    )


def test_health_and_models_say_why_a_server_is_down(tmp_path, nowhere):
    with running(tmp_path, model="openai:m", url=nowhere) as app:
        for path in ("/health", "/models", "/models/running"):
            assert nowhere in app.api.get(path).raise_for_status().json()["problems"][0]


def test_a_model_is_pulled_chosen_and_unloaded(ollama, app, model):  # noqa: F811
    assert events_in(app.api.post("/models/pull", json={"model": "ollama:tiny"}))[-1] == {
        "type": "command_finished",
        "seq": 0,
        "status": "done",
        "content": "ollama:tiny",
    }
    model.queue("From m.")
    app.ask(chat := app.new(), "Hi")
    app.api.put(f"/chats/{chat}", json={"model": "ollama:tiny"}).raise_for_status()
    app.when(chat, lambda found: not found["readout"])
    app.inside(app.hub.close(chat))
    ollama.says("From tiny.")
    assert app.ask(chat, "And you?")[-1]["content"] == "From tiny."
    ollama.loaded.add("tiny:latest")
    assert [m["name"] for m in app.api.get("/models/running").json()["models"]] == ["ollama:tiny"]
    assert app.api.post("/models/unload", json={}).json() == {"unloaded": ["ollama:tiny"]}


def test_a_cloud_model_waits_for_consent(ollama, app):  # noqa: F811
    ollama.add("big:cloud", remote_host="https://ollama.com:443")
    app.start(chat := app.new(model="ollama:big:cloud"), "Hi")
    [request] = app.when(chat, lambda found: found["waiting"])["waiting"]
    app.api.post(f"/generate/{chat}/tools/{request['consentId']}", json={"allow": False})
    assert "Nothing was sent" in app.when(chat, lambda c: not c["readout"])["turns"][0]["error"]
    assert not ollama.chats


def test_a_picture_reaches_the_model_again_when_its_turn_is_regenerated(app, model):
    model.default = say("Red.")
    upload = app.api.post("/extract", params={"name": "p.png"}, content=plain()).json()
    app.ask(chat := upload["chatId"], "What colour?", attachments=[upload["id"]])
    app.ask(chat, "What colour?", replaces=app.chat(chat)["turns"][0]["id"])
    assert ["image_url" in str(sent["messages"]) for sent in model.chats] == [True, True]
    assert app.chat(chat)["turns"][0]["attachments"] == ["p.png"]
    picture = app.api.get(f"/chats/{chat}/picture", params={"name": "p.png"})
    assert picture.headers["content-type"].startswith("image/")


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("/generate", b"{", "JSON"),
        ("/generate", b'{"txet": "a"}', "text"),
        ("/generate", b'{"text": " "}', "empty"),
        ("/generate", b'{"text": "a", "chatId": "\\ud800"}', "Unicode"),
        ("/chats", b'{"workspace": "a\\u0000"}', "no folder"),
        ("/extract?name=..", b"a", "name"),
        ("/extract?name=a.pdf", b"not a PDF", "a.pdf"),
    ],
)
def test_a_malformed_request_gets_a_reason(app, path, content, reason):
    refused = app.api.post(path, content=content, headers={"Content-Type": "application/json"})
    assert refused.is_client_error and reason in refused.json()["error"]


def test_a_request_in_the_wrong_form_is_told_the_right_one(app, model):
    model.queue(hang("Once"))
    app.start(chat := app.new(), "A story")
    as_json, secret = {"Content-Type": "application/json"}, model.url.replace("//", "//me:pw@")
    for request, sent, status, told in [
        ("POST /generate", {"data": {"text": "Hi"}}, 415, "Content-Type: application/json"),
        ("POST /generate", {"content": "{", "headers": as_json}, 400, "not JSON"),
        ("POST /extract", {"files": {"file": ("a.txt", b"a")}}, 415, "--data-binary"),
        (f"POST /generate/{chat}/steer", {"json": {"text": " "}}, 400, "empty"),
        (f"PUT /chats/{chat}", {"json": {"url": model.url}}, 400, "with a model"),
        ("POST /chats", {"json": {"model": "openai:m", "url": secret}}, 400, "STILTS_API_KEY"),
        (f"POST /chats/{chat}/close", {}, 409, "still answering"),
    ]:
        refused = app.api.request(*request.split(), **sent)
        assert refused.status_code == status and told in refused.json()["error"]
