"""Real model servers, each on a free port and with a home of its own."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

WINDOW = 2048
OLLAMA_MODEL = "tiny"

# Read now, since each test begins by clearing the STILTS_ variables.
_PROGRAMS = {
    name: shutil.which(os.environ.get(variable) or name)
    for name, variable in (
        ("ollama", "STILTS_TEST_OLLAMA"),
        ("llama-server", "STILTS_TEST_LLAMA_SERVER"),
    )
}
_START_SECONDS = 120


def program(name):
    return _PROGRAMS[name] or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ollama_variables(folder):
    """What keeps an Ollama away from the developer's own models, keys and account."""
    homes = dict.fromkeys(("HOME", "USERPROFILE"), str(folder))
    return homes | {"OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1"}


@contextmanager
def ollama_serving(folder, model_path, instructions=""):
    url = f"http://127.0.0.1:{free_port()}"
    environment = _environment() | ollama_variables(folder) | {"OLLAMA_HOST": url}
    with _running([program("ollama"), "serve"], environment, folder, f"{url}/api/version"):
        (folder / "Modelfile").write_text(f'FROM "{model_path}"\n{instructions}')
        create = [program("ollama"), "create", OLLAMA_MODEL]
        subprocess.run(create, env=environment, cwd=folder, check=True, capture_output=True)
        yield url


@contextmanager
def llama_serving(folder, model_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [program("llama-server"), "--model", model_path, "--host", "127.0.0.1"]
    options = f"--port {port} --ctx-size {2 * WINDOW} --parallel 2 --threads 1 --batch-size 128"
    environment = _environment() | {"HOME": str(folder)}
    with _running([*command, *options.split()], environment, folder, f"{url}/health"):
        yield url


def _environment():
    return {k: v for k, v in os.environ.items() if not k.startswith(("OLLAMA_", "LLAMA_"))}


@contextmanager
def _running(command, environment, folder, health_url):
    log = folder / "server.log"
    with log.open("wb") as output:
        server = psutil.Popen(command, env=environment, cwd=folder, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _is_healthy(health_url):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.05)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


def _is_healthy(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False
