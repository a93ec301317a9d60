"""The user's own llama.cpp programs, as found on PATH."""

import asyncio
import json
import shutil
from contextlib import aclosing

import psutil
import pytest

from stilts.core.errors import ContextOverflowError, ModelError
from stilts.core.messages import Message
from stilts.core.model import Request, Slot
from stilts.models.llama import LlamaModel
from stilts.models.llama_cli import LlamaCliModel
from stilts.models.settings import Sampling
from stilts.runtime import launching
from stilts.runtime.desk import Desk
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings
from tests.support.cli import stilts
from tests.support.families import write_model
from tests.support.runtime import client_of, eventually, ignore

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server on PATH"),
]

QUESTION = Message.user("What is the capital of France?")


@pytest.fixture
async def own(home, tmp_path):
    """Gives the lease of a tiny model, and stops the servers afterwards."""
    servers = []

    def lease(family="grouped", *, home=home, emit=ignore, **settings):
        settings = RuntimeSettings(**{"backend": "llama-server", "threads": 1} | settings)
        servers.append(EmbeddedServer(home, settings))
        path = tmp_path / f"{family}.gguf"
        path = path if path.exists() else write_model(tmp_path, family)
        return servers[-1].lease(family, path, 1024, emit)

    yield lease
    for server in servers:
        await server.stop()


async def processes(lease, home):
    async with lease():
        record = Desk(home / "runtime").read()
        return psutil.Process(record.pid), psutil.Process(record.worker)


def gone(*processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return eventually(lambda: all(map(is_gone, processes)))


async def ask(model, *messages, **options):
    request = Request(messages, **{"max_tokens": 16, "temperature": 0} | options)
    return [item async for item in model.stream(request)][-1]


@pytest.mark.parametrize("folder", ["h", "long" * 30])
async def test_it_is_private_on_a_socket_or_a_port(own, tmp_path_factory, monkeypatch, folder):
    monkeypatch.setenv("LLAMA_ARG_ENDPOINT_METRICS", "1")
    home = tmp_path_factory.mktemp("own") / folder
    lease = own(home=home)
    async with lease() as endpoint, client_of(lease) as client:
        assert [slot["n_ctx"] for slot in (await client.get("/slots")).json()] == [1024] * 2
        assert (await client.get("/props", headers={"Authorization": ""})).status_code == 401
        assert (await client.get("/metrics")).is_error
    assert endpoint.socket or endpoint.url.startswith("http://127.0.0.1:")
    for process in await processes(lease, home):
        assert endpoint.api_key not in " ".join([*process.cmdline(), *process.environ().values()])
    assert not list(home.glob("runtime/*.key"))


@pytest.mark.parametrize("end", ["stop", "idle", "delete", "terminate", "kill", "crash"])
async def test_however_it_ends_nothing_is_left_and_it_starts_again(own, home, end):
    lease = own(idle_seconds=0.01 if end == "idle" else 60)
    watcher, worker = await processes(lease, home)
    match end:
        case "stop":
            await EmbeddedServer(home, RuntimeSettings()).stop()
        case "delete":
            shutil.rmtree(home)
        case "terminate" | "kill":
            getattr(watcher, end)()
        case "crash":
            worker.kill()
    await gone(watcher if end == "kill" and not psutil.LINUX else worker)
    assert worker not in await processes(lease, home)
    assert await gone(watcher, worker)


async def test_a_load_that_nobody_waits_for_is_ended(own, home):
    waiting = asyncio.create_task(processes(own(), home))
    desk = Desk(home / "runtime")
    while not ((record := desk.read()) and record.worker):
        await asyncio.sleep(0)
    started = psutil.Process(record.pid), psutil.Process(record.worker)
    waiting.cancel()
    await asyncio.wait([waiting])
    if (left := desk.read()) and left.url:
        pytest.skip("it had loaded already")
    assert await gone(*started)


async def test_it_takes_every_tuning_setting(own, monkeypatch):
    monkeypatch.setattr(launching, "require_gpu", lambda *_: None)
    lease = own(
        "experts",
        slots=3,
        batch_size=256,
        ubatch_size=64,
        gpu_layers="all",
        cpu_experts=2,
        split_mode="row",
        tensor_split=[3, 1],
        main_gpu=1,
        fit=False,
        fit_margin_mib=0,
        flash_attention="on",
        cache_type_k="q8_0",
        cache_type_v="q8_0",
        swa_full=True,
        mmap=False,
        mlock=True,
        cache_ram_mib=0,
        cache_reuse=256,
        speculation=True,
    )
    async with client_of(lease) as client:
        assert (await client.get("/props")).json()["total_slots"] == 3


@pytest.mark.parametrize("backend", ["llama-server", "embedded"])
async def test_it_warns_when_cache_reuse_is_off(own, home, backend):
    events = []
    async with own("hybrid", emit=events.append, cache_reuse=256, backend=backend)():
        [warning] = (await EmbeddedServer(home, RuntimeSettings()).status()).warnings
    assert warning.startswith("Cache reuse is off")
    assert events[-1].content == warning


async def test_a_model_that_it_cannot_load_gives_its_reason(own, tmp_path):
    write_model(tmp_path, "grouped", {"block_count": 7})
    with pytest.raises(ModelError, match=r"Cannot load grouped: .*blk\.6"):
        async with own()():
            pass


async def test_a_side_call_leaves_the_main_cache_alone(live_home, live_model):
    server = EmbeddedServer(live_home, RuntimeSettings(backend="llama-server", threads=1))
    lease = server.lease("own", live_model.path, 2048, ignore)
    model = await LlamaModel.connect("own", "own", lease, Sampling(), 2048)
    assert "Paris" in (await ask(model, QUESTION)).message.text
    await ask(model, Message.user("Name a colour."), slot=Slot.SIDE)
    usage = (await ask(model, QUESTION)).usage
    assert usage.cached_tokens >= usage.prompt_tokens - 1


def test_a_command_uses_it_and_saves_its_slot(live_home, live_model, tmp_path, monkeypatch):
    monkeypatch.setenv("STILTS_RUNTIME_BINARY", shutil.which("llama-server"))
    monkeypatch.setenv("STILTS_SAMPLING_MAX_TOKENS", "16")
    asked = ("ask", "--model", live_model.name, "--no-tools", QUESTION.text)
    assert "Paris" in stilts(*asked, cwd=tmp_path).stdout
    assert "Saved" in stilts("slot", "save", cwd=tmp_path).stdout
    status = json.loads(stilts("runtime", "status", "--json", cwd=tmp_path).stdout)
    assert status["program"] == shutil.which("llama-server")


@pytest.fixture
def cli(live_model):
    settings = RuntimeSettings(backend="llama-cli", threads=1)
    return LlamaCliModel.open("cli", live_model.path, 512, settings, Sampling())


async def test_the_command_line_program_answers_and_obeys_constraints(cli):
    reply = await ask(cli, Message.system("Answer briefly."), QUESTION)
    assert "Paris" in reply.message.text
    assert not reply.cut_off and "[end" not in reply.message.text
    assert reply.usage.prompt_tokens > reply.usage.output_tokens > 0
    assert (await ask(cli, QUESTION, max_tokens=2)).cut_off
    assert (await ask(cli, QUESTION, choices=['a "b"', "c\\"])).message.text in ('a "b"', "c\\")
    earlier = (Message.user("Hi"), Message.assistant("Hello."))
    reply = await ask(cli, *earlier, QUESTION, schema={"enum": ["Paris"]})
    assert json.loads(reply.message.text) == "Paris"
    with pytest.raises(ContextOverflowError):
        await ask(cli, Message.user("word " * 600))


async def test_closing_a_reply_ends_the_command_line_program(cli):
    before = set(psutil.Process().children())
    request = Request([Message.user("Write a long story.")], max_tokens=400)
    async with aclosing(cli.stream(request)) as items:
        await anext(items)
        [program] = set(psutil.Process().children()) - before
        assert "story" not in " ".join(program.cmdline())
    assert not program.is_running()
