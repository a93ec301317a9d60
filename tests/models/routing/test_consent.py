"""Nothing goes to a cloud model without consent to that model, in that conversation."""

import asyncio

import pytest

from stilts.app.wiring import Launch
from stilts.core.commands import Approval, Cancel
from stilts.core.errors import UsageError
from stilts.core.events import (
    ConsentDecided,
    ConsentRequested,
    Failure,
    ModelSelected,
    RunFinished,
)
from tests.support.cli import error_of, stilts
from tests.support.inventory import CLOUD, conversation, far, notices, ollama
from tests.support.runtime import eventually
from tests.support.server import MockServer, Plain

__all__ = ["far", "ollama"]

BIG, OTHER = "ollama:big:cloud", "ollama:innocent"


@pytest.fixture(autouse=True)
def stocked(ollama):
    ollama.add("big:cloud", remote_host=CLOUD)
    ollama.add("innocent", remote_host=CLOUD)
    ollama.add("own")
    ollama.says(*["Hello."] * 3)


async def test_consent_is_asked_once_for_each_model(ollama, tmp_path):
    async with conversation(tmp_path, model=BIG, consent=True) as talk:
        await talk.ask("Hi")
        for name in (OTHER, BIG):
            await talk.session.command(f"/model use {name}")
            await talk.ask("Hi")
    asked = [(event.name, event.destination) for event in talk.seen(ConsentRequested)]
    assert asked == [(BIG, "ollama.com"), (OTHER, "ollama.com")]
    assert {event.location for event in talk.seen(ModelSelected)} == {"cloud"}
    assert ollama.asked == ["big:cloud", "innocent", "big:cloud"]


@pytest.mark.parametrize("launch", [Launch(), Launch(resume=True)])
async def test_a_later_session_asks_again(ollama, tmp_path, launch):
    async with conversation(tmp_path, model=BIG, consent=True) as talk:
        await talk.ask("Hi")
    async with conversation(tmp_path, launch=launch, consent=False, approve="all") as later:
        assert (await later.ask("Secret")).status == "failed"
    assert [event.content for event in later.seen(ConsentDecided)] == ["denied"]
    assert len(ollama.chats) == 1


async def test_a_refusal_leaves_the_model_and_the_pin_as_they_were(ollama, tmp_path):
    async with conversation(tmp_path, consent=False) as talk:
        await talk.session.command("/model own")
        assert (await talk.session.command(f"/model {BIG}")).status == "failed"
        await talk.ask("Hi")
    async with conversation(tmp_path) as later:
        await later.ask("Hi")
    assert ollama.asked == ["own", "own"]


async def test_no_approval_answers_it_and_a_cancel_ends_the_wait(ollama, tmp_path):
    async with conversation(tmp_path, model=BIG, consent="unanswered") as talk:
        running = asyncio.create_task(talk.ask("Secret"))
        await eventually(lambda: talk.seen(ConsentRequested))
        talk.session.send(Approval(approval_id=talk.events[-1].consent_id, allow=True))
        talk.session.send(Cancel())
        assert (await running).status == "canceled"
    assert [event.content for event in talk.seen(ConsentDecided)] == ["expired"]
    assert (len(talk.seen(Failure)), len(talk.seen(RunFinished)), ollama.requests) == (1, 1, [])


async def test_the_flag_covers_only_the_model_that_is_named_beside_it(tmp_path, monkeypatch):
    flagged = Launch(allow_cloud=True)
    async with conversation(tmp_path, model=BIG, launch=flagged) as talk:
        assert (await talk.ask("Hi")).status == "done"
        assert (await talk.session.command(f"/model {OTHER}")).status == "failed"
    monkeypatch.setenv("STILTS_MODEL", BIG)
    with pytest.raises(UsageError, match="Name it with --model"):
        async with conversation(tmp_path, launch=flagged):
            pass


def test_a_headless_run_needs_the_flag(ollama, tmp_path, monkeypatch):
    monkeypatch.setenv("STILTS_ALLOW_CLOUD", "1")
    command = ("ask", "--model", BIG, "--no-tools", "Hi")
    refused = stilts(*command, "--approve", "all", cwd=tmp_path)
    assert f"--model {BIG} --allow-cloud" in error_of(refused)
    assert ollama.requests == []
    allowed = stilts(*command, "--allow-cloud", cwd=tmp_path)
    assert allowed.stdout == "Hello.\n"
    assert "goes to ollama.com" in allowed.stderr


def test_the_flag_does_not_follow_a_chat_into_another_session(ollama, tmp_path):
    flags = ("--model", BIG, "--allow-cloud", "--no-tools")
    stilts("ask", *flags, "--name", "first", "Hi", cwd=tmp_path)
    done = stilts("chat", *flags, cwd=tmp_path, stdin="Hi\n/resume first\nSecret\n")
    assert "without your consent" in done.stderr
    assert len(ollama.chats) == 2


async def test_a_relayed_model_cannot_be_selected(ollama, tmp_path):
    ollama.add("relayed", remote_host="https://box.example")
    async with conversation(tmp_path, model="ollama:relayed", consent=True) as talk:
        assert (await talk.ask("Secret")).status == "failed"
    assert (talk.seen(ConsentRequested), ollama.chats) == ([], [])


async def test_a_server_elsewhere_is_the_users_choice_and_is_labelled(ollama, far, tmp_path):
    async with conversation(tmp_path, model="ollama:own", url=far(ollama)) as talk:
        assert (await talk.ask("Hi")).status == "done"
    assert talk.seen(ModelSelected)[0].location == "remote"
    assert "ollama:own is Remote: all that it reads goes to localhost:" in notices(talk)


async def test_routing_finds_no_cloud_model_behind_ollamas_openai_api(ollama, tmp_path):
    del ollama.stock["own:latest"]
    ollama.pages["/v1/models"] = Plain({"data": [{"id": name} for name in ollama.stock]})
    async with conversation(tmp_path, model="auto", url=f"{ollama.url}/v1") as talk:
        await talk.ask("Secret")
    assert "no local model" in talk.seen(Failure)[0].error
    assert not [path for path in ollama.paths if "chat" in path]


@pytest.mark.parametrize("consent", [False, True])
async def test_a_cloud_tag_needs_consent_through_the_openai_api_too(tmp_path, consent):
    with MockServer() as proxy:
        proxy.queue("Hello.")
        named = {"model": "openai:big:120b-cloud", "url": proxy.url}
        async with conversation(tmp_path, consent=consent, **named) as talk:
            await talk.ask("Secret")
    assert (len(talk.seen(ConsentRequested)), bool(proxy.requests)) == (1, consent)


@pytest.mark.parametrize("model", ["innocent:latest", f"{OTHER}:latest"])
async def test_a_model_has_one_name_with_or_without_its_default_tag(tmp_path, model):
    async with conversation(tmp_path, model=model, launch=Launch(allow_cloud=True)) as talk:
        assert (await talk.session.model()).name == OTHER
