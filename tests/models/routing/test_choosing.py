"""The first run, pins, routing and escalation, through whole sessions."""

import asyncio

import pytest

from stilts.app.wiring import Launch
from stilts.core.commands import SetModel, Steer
from stilts.core.errors import ContextOverflowError, ModelError
from stilts.core.events import (
    CacheMiss,
    CommandFinished,
    Failure,
    ModelSelected,
    ModelsListed,
    RunFinished,
    ToolFinished,
)
from tests.support.files import lay_out
from tests.support.inventory import (
    CLOUD,
    StockedOllama,
    conversation,
    far,
    llama_server,
    notices,
    ollama,
)
from tests.support.runtime import eventually, hub
from tests.support.server import Plain, Stream, delta, ending

__all__ = ["far", "hub", "llama_server", "ollama"]

TRACE = "Why?\nTraceback (most recent call last):\n"
FILES = {"app.py": "N = 1\n", "test_app.py": "import app\nassert app.N == 3\n"}


async def one_turn(root, ollama, **settings):
    ollama.says("Hello.")
    async with conversation(root, **settings) as talk:
        await talk.ask("Hi")
    return talk


def attempt(value):
    edit = ("edit_file", {"path": "app.py", "old": "1", "new": value})
    return edit, ("run_shell", {"command": "python test_app.py"}), "That is all."


@pytest.fixture
def ladder(ollama):
    for size in (4, 9, 27):
        ollama.add(f"m{size}", f"{size}B")
    ollama.add("m120:cloud", "120B", remote_host=CLOUD)
    return ollama


async def test_an_installed_model_wins_over_a_download_and_is_kept(ollama, hub, tmp_path):
    ollama.add("toy", "135M")
    ollama.add("own", "3B")
    assert "Using ollama:own" in notices(await one_turn(tmp_path, ollama))
    ollama.requests.clear()
    await one_turn(tmp_path, ollama)
    assert (ollama.asked, ollama.shown, hub.requests) == (["own"], {"own"}, [])


async def test_a_running_llama_server_wins_over_a_download(llama_server, hub, tmp_path):
    llama_server.queue("Hello.")
    async with conversation(tmp_path) as talk:
        assert (await talk.ask("Hi")).content == "Hello."
    assert hub.requests == []


async def test_a_toy_is_only_a_stand_in(ollama, hub, tmp_path):
    ollama.add("toy", "135M")
    assert "Using ollama:toy for now" in notices(await one_turn(tmp_path, ollama))
    assert hub.requests


@pytest.mark.parametrize("model", [None, "auto"])
async def test_nothing_elsewhere_is_picked_or_even_asked(
    ladder, llama_server, far, hub, tmp_path, monkeypatch, model
):
    monkeypatch.setenv("OLLAMA_HOST", far(ladder))
    talk = await one_turn(tmp_path, ladder, model=model, routing__llama_url=far(llama_server))
    named = await one_turn(tmp_path, ladder, model=model, url=far(ladder), routing__llama_url="")
    assert [each.seen(RunFinished)[0].status for each in (talk, named)] == ["failed"] * 2
    assert ladder.requests == llama_server.requests == []


async def test_the_guard_holds_for_a_named_ollama_model(ollama, tmp_path):
    ollama.add("huge", size=10**15)
    talk = await one_turn(tmp_path, ollama, model="ollama:huge")
    assert "memory_guard" in talk.seen(Failure)[0].error
    await one_turn(tmp_path, ollama, model="ollama:huge", runtime__memory_guard=False)
    assert ollama.asked == ["huge"]


async def test_a_pin_lasts_until_auto_and_yields_to_flags_and_files(ladder, tmp_path, home):
    async with conversation(tmp_path) as talk:
        await talk.session.command("/model m27")
    await one_turn(tmp_path, ladder, model="m9")
    await one_turn(tmp_path, ladder)
    (home / "config.toml").write_text('model = "ollama:m9"')
    await one_turn(tmp_path, ladder)
    async with conversation(tmp_path) as talk:
        assert "config.toml" in (await talk.session.command("/model auto")).content
    (home / "config.toml").unlink()
    await one_turn(tmp_path, ladder)
    assert ladder.asked == ["m9", "m27", "m9", "m4"]


async def test_each_turn_is_routed_and_so_is_the_resumed_session(ladder, tmp_path):
    await one_turn(tmp_path, ladder, model="auto")
    ladder.says("Because.", "Yes.")
    async with conversation(tmp_path, launch=Launch(resume=True)) as talk:
        await talk.ask(TRACE)
        await talk.ask("Really?")
    assert ladder.asked == ["m4", "m9", "m9"]
    assert notices(talk) == "Routed to ollama:m9."


async def test_routing_passes_over_a_model_that_will_not_open(ladder, tmp_path):
    async with conversation(tmp_path, model="auto", routing__manual_only=["m27"]) as talk:
        ladder.says("Hello.", "Because.")
        await talk.ask("Hi")
        show = ladder.pages["/api/show"]
        broken = Plain({"error": "damaged"}, 500)
        ladder.pages["/api/show"] = lambda r: broken if r.body["model"] == "m9" else show(r)
        assert (await talk.ask(TRACE)).content == "Because."
    assert "Passing over ollama:m9" in notices(talk)
    assert ladder.asked == ["m4", "m4"]


async def test_a_switch_brings_the_new_models_window_and_guidance(ollama, tmp_path):
    ollama.add("short", window=4096, tools=False)
    ollama.add("long", window=12_000)
    async with conversation(tmp_path, model="short", guidance="auto") as talk:
        setup = talk.session.setup
        assert "guided" in (await talk.session.command("/runtime")).content
        setup.window.learn_from(ContextOverflowError("Full.", window=2000), setup.request())
        talk.session.send(SetModel(value="ollama:long"))
        await eventually(lambda: len(talk.seen(CommandFinished)) == 2)
        assert "free" in (await talk.session.command("/runtime")).content
    selected = talk.seen(ModelSelected)[-1]
    assert (selected.model, selected.context_window) == ("ollama:long", setup.window.size)
    assert setup.window.size == 12_000


async def test_a_switch_explains_the_caches_miss(llama_server, tmp_path):
    usage = {"prompt_tokens": 900, "completion_tokens": 5}
    llama_server.default = Stream([delta(content="Hello."), *ending(usage=usage)])
    async with conversation(tmp_path, model="llama:one") as talk:
        await talk.ask("Hi")
        await talk.session.command("/model use llama:two")
        await talk.ask("Hi")
    assert [(miss.model, miss.reason) for miss in talk.seen(CacheMiss)] == [
        ("llama:two", "model_changed")
    ]


async def test_a_failed_check_goes_to_a_larger_model_from_a_clean_start(ladder, tmp_path):
    lay_out(tmp_path, FILES)
    ladder.says(*attempt("2"), *attempt("3"))
    async with conversation(tmp_path, model="auto") as talk:
        finished = await talk.ask("Make the test pass.")
    assert (len(talk.seen(RunFinished)), talk.seen(Failure)) == (1, [])
    assert (finished.changed, finished.usage.output_tokens) == (["app.py"], 30)
    assert (tmp_path / "app.py").read_text() == "N = 3\n"
    assert ladder.asked == ["m4"] * 3 + ["m9"] * 3
    assert ladder.chats[3]["messages"] == ladder.chats[0]["messages"]
    assert "A check failed with ollama:m4. Starting over with ollama:m9." in notices(talk)


@pytest.mark.parametrize(
    ("settings", "asked"),
    [
        ({"model": "auto"}, {"m4", "m9"}),
        ({"model": "m4"}, {"m4"}),
        ({"model": "auto", "routing__escalate": False}, {"m4"}),
        ({"model": "auto", "routing__manual_only": ["m9", "m27"]}, {"m4"}),
    ],
)
async def test_escalation_is_once_local_and_only_when_routing(ladder, tmp_path, settings, asked):
    lay_out(tmp_path, FILES)
    ladder.says(*attempt("2") * 3)
    async with conversation(tmp_path, consent=True, **settings) as talk:
        assert (await talk.ask("Make the test pass.")).status == "failed"
    assert (set(ladder.asked), len(talk.seen(RunFinished))) == (asked, 1)


async def test_the_larger_model_hears_what_the_user_told_the_first(ladder, tmp_path):
    def steer(event):
        if isinstance(event, ToolFinished) and len(ladder.chats) == 1:
            talk.session.send(Steer(text="Leave the test alone."))

    lay_out(tmp_path, FILES)
    ladder.says(*attempt("2"), *attempt("3"))
    async with conversation(tmp_path, model="auto") as talk:
        talk.session.events.subscribe(steer)
        await talk.ask("Make the test pass.")
    assert (ladder.asked[3], "Leave the test alone." in str(ladder.chats[3])) == ("m9", True)


async def test_a_command_that_fails_by_itself_is_not_run_again(ladder, tmp_path):
    lay_out(tmp_path, FILES)
    ladder.says(attempt("2")[1], *["The tests pass."] * 2)
    async with conversation(tmp_path, model="auto") as talk:
        assert (await talk.ask("Run the test.")).status == "failed"
    assert set(ladder.asked) == {"m4"}


async def test_the_helper_is_never_a_cloud_model(ladder, tmp_path):
    cloud = "ollama:m120:cloud"
    async with conversation(tmp_path, model=cloud, routing__helper=cloud, consent=True) as talk:
        await talk.session.model()
        with pytest.raises(ModelError, match=r"ollama\.com"):
            await talk.session.router.helper()
    async with conversation(tmp_path, routing__helper="m4") as talk:
        assert (await talk.session.router.helper()).name == "ollama:m4"


async def test_the_list_does_not_wait_for_a_run(ladder, tmp_path):
    async with conversation(tmp_path) as talk, talk.session.exclusive(lambda: None):
        finished = await asyncio.wait_for(talk.session.command("/model list"), 60)
    assert finished.content.startswith("Local\n  ollama:m4 ")
    assert len(talk.seen(ModelsListed)[0].models) == 4


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("/model use", "Use /model use NAME"),
        ("/model list all", "Use /model list"),
        ("/model nonesuch", "Unknown model nonesuch. Installed: ollama:m4"),
        ("/model openai:m", "needs --url"),
        ("/model pull m5", "ollama:m5"),
    ],
)
async def test_a_slip_gets_advice(ladder, tmp_path, line, advice):
    async with conversation(tmp_path) as talk:
        finished = await talk.session.command(line)
    assert (finished.status, advice in finished.content) == ("failed", True)


async def test_a_model_found_here_does_not_move_to_the_configured_server(
    ollama, far, tmp_path, home
):
    ollama.add("own")
    with StockedOllama() as other:
        other.add("own")
        (home / "config.toml").write_text(f'url = "{far(other)}"')
        for launch in (Launch(), Launch(), Launch(resume=True)):
            await one_turn(tmp_path, ollama, launch=launch)
    assert (ollama.asked, other.requests) == (["own"] * 3, [])


async def test_an_ollama_model_that_is_named_without_a_url_is_the_one_here(ollama, far, tmp_path):
    ollama.add("own")
    with StockedOllama() as other:
        other.add("own")
        await one_turn(tmp_path, other, model="ollama:own", url=far(other))
        await one_turn(tmp_path, other)
        await one_turn(tmp_path, ollama, model="ollama:own")
    assert (len(other.chats), len(ollama.chats)) == (2, 1)


async def test_the_url_of_another_kind_of_model_is_not_tried(ollama, llama_server, tmp_path, home):
    ollama.add("own")
    (home / "config.toml").write_text(f'model = "llama:x"\nurl = "{llama_server.url}"')
    await one_turn(tmp_path, ollama, model="ollama:own")
    assert (ollama.asked, llama_server.requests) == (["own"], [])
