"""Chats, their turns and their options, through the API."""

import pytest

from stilts.agent.system import PRESETS, SYSTEM
from stilts.app.chats import desk
from stilts.core.commands import Prompt
from stilts.core.errors import StiltsError
from stilts.core.messages import Message
from stilts.store.sessions import Store
from tests.frontends.web.serving import running
from tests.support.server import call, say
from tests.support.web import Engine, Site, article


def said(model):
    return [message["content"] for message in model.chats[-1]["messages"][1:]]


def exchanges(app, chat):
    turns = app.chat(chat)["turns"]
    return [(t["prompt"], "".join(block["text"] for block in t["blocks"])) for t in turns]


def talk(app, model, *prompts):
    chat = app.new()
    for prompt in prompts:
        model.queue(prompt.upper())
        app.ask(chat, prompt)
    return chat, [turn["id"] for turn in app.chat(chat)["turns"]]


def set_options(app, chat, **options):
    return app.api.put(f"/chats/{chat}", json={"options": options})


def test_chats_are_titled_searched_pinned_and_deleted(app, model):
    def titles(**query):
        return [each["title"] for each in app.api.get("/chats", params=query).json()["chats"]]

    (first, _), (second, _) = talk(app, model, "tea", "Große Straße"), talk(app, model, "100%")
    app.new()
    assert titles() == ["100%", "tea"]
    assert (titles(q="GROSSE"), titles(q="%"), titles(q="role")) == (["tea"], ["100%"], [])
    app.api.put(f"/chats/{first}", json={"title": "Drinks", "pinned": True})
    assert (titles(), titles(q="drink"), titles(offset=1)) == (
        ["Drinks", "100%"],
        ["Drinks"],
        ["100%"],
    )
    assert app.api.delete(f"/chats/{second}").status_code == 204
    assert (titles(), app.api.get(f"/chats/{second}").status_code) == (["Drinks"], 404)


def test_an_edit_is_a_branch_that_can_be_left_again(app, model):
    chat, (_, second, _) = talk(app, model, "a", "b", "c")
    model.queue("EDITED")
    app.ask(chat, "edited", replaces=second)
    assert said(model) == ["a", "A", "edited"]
    edited = app.chat(chat)["turns"][-1]
    assert edited["versions"] == [second, edited["id"]]
    app.api.post(f"/chats/{chat}/turns/{second}/switch").raise_for_status()
    app.inside(app.hub.close(chat))
    assert exchanges(app, chat) == [("a", "A"), ("b", "B"), ("c", "C")]


def test_an_edit_that_does_not_fit_loses_nothing(app, model):
    chat, [first] = talk(app, model, "a")
    app.ask(chat, "word " * 50_000, replaces=first)
    [turn] = app.chat(chat)["turns"]
    assert "window holds" in turn["error"] and turn["versions"][0] == first


@pytest.mark.parametrize(("index", "left"), [(0, "bc"), (1, "ac"), (2, "ab")])
def test_a_deleted_turn_stays_out_of_the_conversation(app, model, index, left):
    chat, turns = talk(app, model, "a", "b", "c")
    app.api.delete(f"/chats/{chat}/turns/{turns[index]}").raise_for_status()
    app.inside(app.hub.close(chat))
    model.queue("D")
    app.ask(chat, "d")
    assert said(model) == [left[0], left[0].upper(), left[1], left[1].upper(), "d"]
    assert all(len(turn["versions"]) == 1 for turn in app.chat(chat)["turns"])


def test_options_reach_the_model_and_a_blank_is_not_sent(app, model):
    chat, _ = talk(app, model, "a")
    sampling = {"min_p": 0.1, "repeat_last_n": 32, "seed": 7, "max_tokens": 99}
    settings = {f"sampling.{key}": value for key, value in sampling.items()}
    set_options(app, chat, mode="chat", settings=settings | {"system": "academic", "think": "low"})
    model.default = say("Fine.")
    app.ask(chat, "b")
    sent = model.chats[-1]
    assert sent.items() >= (sampling | {"reasoning_effort": "low"}).items() and "tools" not in sent
    assert sent["messages"][0]["content"] == PRESETS["academic"].text

    set_options(app, chat, toolsOff=["write_file"])
    app.ask(chat, "c")
    sent = model.chats[-1]
    tools = [tool["function"]["name"] for tool in sent["tools"]]
    assert "read_file" in tools and "write_file" not in tools and not sampling.keys() & sent.keys()
    assert sent["messages"][0]["content"] == SYSTEM


def test_a_change_of_options_keeps_what_a_command_has_set(app, model):
    chat, _ = talk(app, model, "a")
    app.ask(chat, "/approve auto")
    set_options(app, chat, settings=app.chat(chat)["options"]["settings"] | {"think": "off"})
    assert app.ask(chat, "/approve")[-1]["content"].startswith("auto")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"sampling.top_p": 3}, "sampling.top_p cannot be 3"),
        ({"think": "hard"}, "think cannot be 'hard'"),
        ({"runtime.binary": "sh"}, "cannot be set here"),
    ],
)
def test_a_bad_option_is_refused_and_changes_nothing(app, settings, reason):
    chat = app.new(title="Before")
    refused = app.api.put(f"/chats/{chat}", json={"title": "X", "options": {"settings": settings}})
    assert (refused.status_code, app.chat(chat)["title"]) == (400, "Before")
    assert reason in refused.json()["error"]


def test_defaults_outlast_the_server_and_give_way_to_flags(app):
    defaults = {"mode": "chat", "settings": {"think": "high", "sampling.seed": 1}}
    app.api.put("/settings", json={"defaults": defaults}).raise_for_status()
    with running(app.root, think="off") as later:
        options = later.chat(later.new())["options"]
    assert (options["mode"], options["settings"]) == ("chat", {"think": "off", "sampling.seed": 1})


def test_what_would_act_unattended_needs_a_second_confirmation(app, model):
    def save(body, **query):
        return app.api.put("/settings", json=body, params=query).status_code

    assert save({"rules": {"read_file": "runs"}}) == 200
    for name in ("write_file", "run_shell", "bash", "*"):
        assert save({"rules": {name: "runs"}}) == 428
    everything = {"settings": {"approve": "all"}}
    assert save({"defaults": everything}) == 428
    assert set_options(app, chat := app.new(), **everything).status_code == 428
    assert save({"rules": {"write_file": "runs"}}, confirmed=True) == 200
    model.queue(call("write_file", path="b.txt", content="b"), "Done.")
    assert app.ask(chat, "Write b")[-1]["changed"] == ["b.txt"]


def test_undo_takes_back_this_chats_turn_and_not_a_later_one_of_another(app, model):
    chats = [app.new(options={"settings": {"approve": "auto"}}) for _ in range(2)]
    for chat in chats:
        model.queue(call("write_file", path=f"{chat}.txt", content="new\n"), "Done.")
        app.ask(chat, "Write it")
    [turn] = app.chat(chats[0])["turns"]
    path = f"/chats/{chats[0]}/turns/{turn['id']}"
    assert turn["canUndo"] and "+new" in app.api.get(f"{path}/diff").json()["text"]
    app.api.post(f"{path}/undo").raise_for_status()
    assert [(app.root / f"{chat}.txt").exists() for chat in chats] == [False, True]
    [turn] = app.chat(chats[0])["turns"]
    assert (turn["canUndo"], turn["isUndone"]) == (False, True)


def test_a_chat_works_in_its_own_folder(app, model, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "a.txt").write_text("elsewhere\n")
    chat, _ = talk(app, model, "a")
    app.api.put(f"/chats/{chat}", json={"workspace": str(other)}).raise_for_status()
    model.queue(call("read_file", path="a.txt"), "Read.")
    app.ask(chat, "Look")
    assert "elsewhere" in said(model)[-1]
    folders = app.api.get("/fs/dirs", params={"path": str(other / "..")}).json()
    assert (folders["folders"], folders["recent"]) == ([str(other), str(app.root)], [str(other)])


def test_a_chat_without_tools_searches_only_when_told_to(app, model, monkeypatch):
    page = article("Sencha", "Sencha should steep for 2 minutes.")
    with Site({"/": page}) as site, Site({"/search": Engine({f"{site.url}/": page})}) as engine:
        monkeypatch.setenv("STILTS_WEB_ALLOW_HOSTS", site.host)
        monkeypatch.setenv("STILTS_PERMISSIONS_CONSENTS", "web")
        app.api.put("/settings", json={"settings": {"web.searxng_url": engine.url}})
        model.default = lambda body: (
            "Verdict: yes"
            if "Verdict:" in body["messages"][-1]["content"]
            else "It should steep for 2 minutes."
        )
        question = "How many minutes should sencha steep?"
        app.ask(app.new(options={"mode": "chat"}), question)
        assert (len(model.chats), engine.requests) == (1, [])
        chat = app.new(options={"mode": "chat", "settings": {"web.search": "always"}})
        assert app.ask(chat, question)[-1]["sources"] == [f"{site.url}/"]
        assert f'href="{site.url}/"' in app.chat(chat)["turns"][0]["blocks"][-1]["html"]
        assert app.api.post("/search", json={"query": "sencha"}).json()["hits"][0]["title"]
    assert "search failed" in app.api.post("/search", json={"query": "sencha"}).json()["error"]


def test_a_session_of_another_process_can_be_read_but_not_run(app, home):
    with Store(home) as store, store.claim(info := store.create(app.root)) as log:
        log.append(Message.user("From a terminal"))
        assert exchanges(app, info.id) == [("From a terminal", "")]
        refused = app.api.post("/generate", json={"chatId": info.id, "text": "x"})
        assert refused.status_code == app.api.delete(f"/chats/{info.id}").status_code == 409
        assert "another process" in refused.json()["error"]


def test_an_idle_chat_is_let_go_unless_another_front_end_opened_it(
    model, tmp_path, home, monkeypatch
):
    monkeypatch.setattr(desk, "IDLE_SECONDS", 0.2)
    model.default = say("Hi.")
    with running(tmp_path, model="openai:m", url=model.url, guidance="free") as app:
        theirs = app.inside(app.hub.open())
        app.inside(theirs.session.run(Prompt(text="a")))
        app.ask(ours := app.new(), "b")
        app.when(ours, lambda _: ours not in app.hub.sessions)
        with Store(home) as store, pytest.raises(StiltsError), store.claim(theirs.session.info):
            pass
        assert app.ask(ours, "c")[-1]["status"] == "done"


def test_a_prompt_in_another_front_ends_session_leaves_it_open_as_it_was(app, model):
    app.api.put("/settings", json={"settings": {"web.region": "ch-fr"}}).raise_for_status()
    theirs = app.inside(app.hub.open(**{"sampling.seed": 5, "agent.max_steps": 3}))
    model.queue("Hi.")
    app.ask(theirs.id, "a")
    assert (theirs.feed.finished.content, model.chats[0]["seed"]) == ("Hi.", 5)
    assert theirs.session.setup.options.settings.max_steps == 3


@pytest.mark.parametrize(
    ("configured", "own", "sent"), [("", None, None), ("", 0, 0), ("0.2", None, 0.2)]
)
def test_a_blank_temperature_is_the_models_own_unless_one_is_configured(
    app, model, monkeypatch, configured, own, sent
):
    monkeypatch.setenv("STILTS_SAMPLING_TEMPERATURE", configured)
    model.queue("Hi.")
    app.ask(
        app.new(options={"settings": {} if own is None else {"sampling.temperature": own}}), "a"
    )
    assert model.chats[0].get("temperature") == sent
    shown = app.api.get("/settings").json()["fields"]["sampling.temperature"]["usual"]
    assert shown == (float(configured) if configured else None)
