import asyncio
import shutil
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from stilts.core.errors import ModelError
from stilts.runtime.desk import Desk
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.locks import try_lock
from tests.support.checkpoint import WINDOW
from tests.support.runtime import client_of, eventually, ignore

COMMAND = """
import asyncio, os, sys
from pathlib import Path
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings

async def main():
    server = EmbeddedServer(Path(sys.argv[1]), RuntimeSettings(threads=1, idle_seconds=60))
    async with server.lease("tiny", Path(sys.argv[2]), 16384, lambda event: None)():
        print((await server.status()).pid, flush=True)
        os._exit(0)  # dies with its lease held

asyncio.run(main())
"""


@pytest.fixture
def lease(server, tiny):
    return server.lease("tiny", tiny.path, 16384, ignore)


async def warm(server, lease):
    async with lease():
        return psutil.Process((await server.status()).pid)


async def complete(client, prompt, slot):
    body = {"prompt": prompt, "id_slot": slot, "n_predict": 0}
    return (await client.post("/completion", json=body)).json()["timings"]


async def test_the_server_is_private_and_detached(server, lease, home, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise SystemExit('imported from the workspace')")
    monkeypatch.chdir(tmp_path)
    process = await warm(server, lease)
    async with lease() as endpoint, client_of(lease) as client:
        assert (await client.get("/props")).status_code == 200
        assert (await client.get("/props", headers={"Authorization": ""})).status_code == 401
        assert (await client.get("/")).is_error
    assert endpoint.socket.startswith(str(home / "runtime"))
    assert (home / "runtime").stat().st_mode & 0o777 == 0o700
    assert endpoint.api_key not in " ".join([*process.cmdline(), *process.environ().values()])
    assert process.cwd() != str(tmp_path)


async def test_each_slot_has_the_whole_window_and_keeps_its_cache(lease):
    async with client_of(lease) as client:
        assert [slot["n_ctx"] for slot in (await client.get("/slots")).json()] == [WINDOW] * 2
        await complete(client, "a" * 300, slot=0)
        await complete(client, "b" * 50, slot=1)
        assert (await complete(client, "a" * 301, slot=0))["cache_n"] == 300


async def test_it_stays_warm_restarts_after_a_crash_and_stops(server, lease, tiny):
    first = await warm(server, lease)
    assert await warm(server, server.lease("tiny", tiny.path, WINDOW, ignore)) == first
    first.kill()
    await eventually(lambda: not first.is_running())
    assert await server.status() is None
    second = await warm(server, lease)
    assert await server.stop()
    assert await eventually(lambda: not second.is_running())
    assert not await server.stop()


async def test_commands_that_start_together_share_one_server(server, tiny, home):
    command = [sys.executable, "-c", COMMAND, home, tiny.path]
    commands = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    pids = [int(each.communicate()[0]) for each in commands]
    status = await server.status()
    assert pids == [status.pid] * 2
    assert status.requests == 0


async def test_a_swap_waits_for_requests_in_flight(server, lease, tiny):
    notices = []
    async with lease():
        old = await warm(server, lease)
        smaller = server.lease("tiny", tiny.path, 256, notices.append)
        swap = asyncio.create_task(warm(server, smaller))
        await eventually(lambda: notices)
        assert await warm(server, lease) == old
    assert await swap != old
    assert notices[0].content.startswith("Waiting")
    assert (await server.status()).context_window == 256


async def test_it_exits_when_idle_but_never_during_a_request(server, hub, tiny, home):
    impatient = EmbeddedServer(home, hub.settings.model_copy(update={"idle_seconds": 0.01}))
    async with client_of(impatient.lease("tiny", tiny.path, 256, ignore)) as client:
        process = psutil.Process((await server.status()).pid)
        await asyncio.sleep(0.7)
        assert (await client.get("/health")).is_success
    assert await eventually(lambda: not process.is_running())


async def test_it_exits_when_its_home_is_deleted(server, lease, home):
    process = await warm(server, lease)
    shutil.rmtree(home)
    await eventually(lambda: not process.is_running())
    assert not home.exists()


@pytest.mark.parametrize("gate_is_held", [False, True])
async def test_a_load_that_nobody_waits_for_is_ended(server, tiny, home, gate_is_held):
    pids, desk = [], Desk(home / "runtime")

    def give_up(event):
        pids.append(desk.read().pid)
        if gate_is_held and (gate := try_lock(desk.gate)):
            asyncio.get_running_loop().call_later(0.05, gate.release)
        waiting.cancel()

    waiting = asyncio.create_task(warm(server, server.lease("tiny", tiny.path, 256, give_up)))
    with pytest.raises(asyncio.CancelledError):
        await waiting
    assert await eventually(lambda: not psutil.pid_exists(pids[0]))


async def test_a_stranger_with_the_recorded_pid_is_left_alone(server, lease, home):
    await warm(server, lease)
    desk = Desk(home / "runtime")
    record = desk.read()
    await server.stop()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        desk.write(replace(record, pid=stranger.pid))
        assert not await server.stop()
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


@pytest.mark.parametrize("folder", ["long" * 30, "sp ace é"])
async def test_any_home_will_do_even_with_a_damaged_record(hub, tiny, tmp_path, folder):
    (tmp_path / folder / "runtime").mkdir(parents=True)
    (tmp_path / folder / "runtime/server.json").write_text("{")
    server = EmbeddedServer(tmp_path / folder, hub.settings)
    try:
        async with client_of(server.lease("tiny", tiny.path, 256, ignore)) as client:
            assert (await client.get("/props")).is_success
    finally:
        await server.stop()


@pytest.mark.parametrize("kept", [0, 100, -64])
async def test_a_corrupt_model_gives_one_line(server, tiny, kept):
    tiny.path.write_bytes(tiny.path.read_bytes()[:kept])
    with pytest.raises(ModelError, match="corrupt") as raised:
        await warm(server, server.lease("tiny", tiny.path, 256, ignore))
    assert "\n" not in str(raised.value)
    assert await server.status() is None
