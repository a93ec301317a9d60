import shutil
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from stilts.core.errors import ModelError
from stilts.core.messages import Message
from stilts.core.model import Request, Slot
from stilts.models.cache.model import WatchedModel
from tests.models.asking import TOOLS, ask, openai
from tests.models.caching import cached
from tests.support.server import Stream, delta, ending
from tests.support.slots import BYTES_PER_TOKEN

SYSTEM = Message.system("rule " * 100)


def talk(words, topic="word"):
    return [SYSTEM, Message.user(f"{topic} " * words)]


def then(messages, words=5):
    return [*messages, Message.assistant("Fine."), Message.user("more " * words)]


async def aside(model, words=3):
    return await ask(model, [Message.user("aside " * words)], slot=Slot.SIDE, max_tokens=8)


async def test_a_first_request_an_extension_and_a_few_changed_tokens_are_no_miss(bench):
    model = await bench.open()
    await ask(model, talk(200))
    assert await cached(model, then(talk(200))) == 300
    await aside(model)
    await ask(model, talk(190))
    assert (bench.events, bench.slots.actions) == ([], [])


@pytest.mark.parametrize(
    ("messages", "fields", "reason", "kept"),
    [
        (talk(200), {"tools": TOOLS}, "tools_changed", 0),
        ([Message.system("Other."), talk(200)[1]], {}, "system_changed", 0),
        (talk(200), {"think": "off"}, "thinking_changed", 0),
        (talk(200, "summary"), {}, "history_rewritten", 100),
    ],
)
async def test_a_changed_request_is_a_miss_with_its_reason(bench, messages, fields, reason, kept):
    model = await bench.open()
    await ask(model, talk(200))
    usage = (await ask(model, messages, **fields)).usage
    [miss] = bench.events
    assert (miss.reason, miss.cached, miss.total) == (reason, kept, usage.prompt_tokens)


async def test_a_lost_slot_is_a_miss_with_its_reason(bench):
    model = await bench.open()
    await ask(model, talk(200))
    bench.slots.restart()
    await ask(model, talk(200))
    await bench.visit(talk(50, "other"), "two")
    await ask(model, talk(200))
    assert bench.misses == ["server_restarted", "displaced"]


async def test_a_template_that_rewrites_is_told_from_a_model_that_cannot_rewind(bench):
    model = await bench.open()
    bench.slots.template = lambda m: " ".join([str(len(m)), *(each["content"] for each in m)])
    await ask(model, talk(200))
    await ask(model, then(talk(200)))
    bench.serve()
    bench.slots.rewinds = False
    bench.slots.template = lambda m: " ".join([*(each["content"] for each in m), "<think>"])
    model = await bench.open("two")
    await ask(model, talk(200))
    await ask(model, then(talk(200)))
    assert bench.misses == ["template", "cannot_rewind"]


async def test_an_interrupted_prefill_is_no_miss(bench):
    model = await bench.open()
    async with aclosing(model.stream(Request(talk(600)))) as stream:
        await anext(stream)
    del bench.slots.held[0][128:]
    assert await cached(model, talk(600)) == 128
    assert bench.events == []


@pytest.mark.parametrize("shows_slots", [True, False])
async def test_one_slot_is_saved_once_for_a_run_of_side_calls(bench, mock, shows_slots):
    bench.serve(slots=1)
    if not shows_slots:
        del mock.pages["/slots"]
    model = await bench.open()
    await ask(model, talk(200))
    for _ in range(3):
        await aside(model)
    assert await cached(model, then(talk(200))) == 300
    assert (bench.slots.actions, bench.events) == (["save", "restore"], [])


async def test_a_server_that_empties_idle_slots_is_learnt_from_one_miss(bench, tmp_path):
    bench.serve(folder=tmp_path)
    bench.slots.empties_idle_slots = True
    model = await bench.open(local=False)
    for _ in range(3):
        await ask(model, talk(200))
        await aside(model)
    assert bench.misses == ["displaced"]


async def test_a_server_without_slot_files_just_works(bench):
    bench.serve(slots=1, folder=None)
    async with aclosing(await bench.open(local=False)) as model:
        for _ in range(2):
            await ask(model, talk(2000))
            await aside(model)
        with pytest.raises(ModelError, match="--slot-save-path"):
            await model.erase_slot()
        assert "did not save it" in await model.warm_base(Request([SYSTEM]))
    assert (bench.slots.actions, bench.misses, bench.notices) == (["save"], ["displaced"], [])


async def test_a_resumed_session_is_restored_only_if_the_slot_lost_it(bench):
    await bench.visit(talk(600))
    assert await bench.visit(then(talk(600))) == 700
    assert bench.slots.actions == ["save"]
    bench.slots.restart()
    assert await bench.visit(then(then(talk(600)))) == 700
    assert (bench.slots.actions, bench.events) == (["save", "restore"], [])


async def test_a_long_session_is_saved_after_an_answer_and_outlives_its_server(bench):
    model = await bench.open()
    await ask(model, talk(2000))
    await ask(model, then(talk(2000), 100))
    bench.slots.restart()
    assert await cached(model, then(then(talk(2000), 100))) == 2100
    assert (bench.slots.actions, bench.misses) == (["save", "restore"], ["server_restarted"])


async def test_closing_saves_nothing_short_throwaway_displaced_or_unserved(bench):
    await bench.visit(talk(100), "short")
    await bench.visit(talk(2000), "throwaway", resumable=False)
    async with aclosing(await bench.open("displaced")) as model:
        await ask(model, talk(600))
        await bench.visit(talk(5, "other"), "other")
    bench.up = False
    await bench.visit(talk(600), "unserved")
    assert bench.slots.actions == []


async def test_a_restore_that_is_not_reused_is_reported_and_not_repeated(bench):
    await bench.visit(talk(600))
    bench.slots.restart()
    bench.slots.reuses_restored = False
    await bench.visit(then(talk(600)))
    assert (bench.misses, bench.saved) == (["restore_unused"], [])


@pytest.mark.parametrize("change", ["window", "weights", "damage"])
async def test_a_file_that_does_not_suit_is_discarded(bench, change):
    await bench.visit(talk(600))
    bench.serve(window=4096 if change == "window" else 8192)
    if change == "weights":
        bench.slots.props["model_path"] = __file__
    if change == "damage":
        (bench.files.folder / "one.bin").write_text("{")
    assert await cached(await bench.open(), then(talk(600))) == 0
    assert (bench.saved, len(bench.misses)) == ([], 1)
    assert ("restore" in bench.slots.actions) == (change == "damage")


async def test_a_new_session_starts_from_the_saved_base(bench):
    assert "100 tokens" in await (await bench.open()).warm_base(Request([SYSTEM]))
    bench.slots.restart()
    bench.slots.rewinds = False
    assert await bench.visit(talk(5), "two") == 100
    assert await bench.visit(talk(5, "other"), "three") == 100
    assert await bench.visit(then(talk(5, "other")), "three") == 105
    await bench.visit([Message.system("Other."), Message.user("Hi")], "four")
    assert bench.slots.actions == ["save", "restore", "restore"]
    assert bench.misses == bench.notices == []


async def test_the_oldest_sessions_make_room_under_the_cap(bench):
    bench.files.cap = 1600 * BYTES_PER_TOKEN
    await (await bench.open()).warm_base(Request([SYSTEM]))
    for session in "xyz":
        await bench.visit(talk(600, session), session)
    await bench.visit(talk(2000), "huge")
    assert [name[:4] for name in bench.saved] == ["base", "y", "z"]
    assert "runtime.slot_disk_mib" in bench.notices[0]
    for path in (bench.files.folder, *bench.files.folder.glob("*.json")):
        assert not path.stat().st_mode & 0o077


async def test_another_servers_disk_gets_one_session_file(bench, tmp_path):
    bench.serve(folder=tmp_path)
    for session in "xy":
        await bench.visit(talk(600, session), session, local=False)
    bench.slots.restart()
    assert await bench.visit(talk(600, "y"), "y", local=False) == 700
    assert await bench.visit(talk(600, "x"), "x", local=False) == 100
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("trouble", ["full disk", "refusal", "no folder"])
async def test_a_failed_save_is_one_notice_and_never_fails_a_request(bench, monkeypatch, trouble):
    if trouble == "full disk":
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2**29))
    elif trouble == "refusal":
        bench.serve(folder=bench.files.folder / "missing")
    else:
        bench.files.folder.parent.write_text("")
    async with aclosing(await bench.open()) as model:
        await ask(model, talk(2000))
        assert await cached(model, then(talk(2000), 2000)) == 2100
    assert (len(bench.notices), bench.saved) == (1, [])


async def test_an_openai_server_misses_only_once_it_has_reported_reuse(mock):
    events = []
    model = WatchedModel(await openai(mock), events.append)
    for reused, tools in [(0, ()), (0, ()), (900, ()), (0, TOOLS)]:
        usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": reused}}
        mock.queue(Stream([delta(content="Fine."), *ending(usage=usage)]))
        await ask(model, tools=tools)
    assert [event.reason for event in events] == ["tools_changed"]


async def test_a_restore_by_hand_that_is_not_reused_is_reported_as_a_miss(bench):
    await bench.visit(talk(600))
    bench.slots.restart()
    bench.slots.reuses_restored = False
    model = await bench.open()
    await model.restore_slot()
    assert await cached(model, then(talk(600))) == 0
    assert [(miss.cached, miss.total > 700) for miss in bench.events] == [(0, True)]
