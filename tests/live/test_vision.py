"""SmolVLM-256M, pulled and converted as a user would, on each kind of server."""

import asyncio
import shutil

import pytest

from stilts.app.config import load_config
from stilts.app.connection import ModelChoice, open_choice
from stilts.app.vision import looker
from stilts.core.errors import ToolError
from stilts.runtime.convert import projector
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.library import Library
from stilts.runtime.projectors import projector_of
from stilts.runtime.settings import RuntimeSettings
from tests.live.servers import OLLAMA_MODEL, ollama_serving, program
from tests.support.pictures import disc, sign
from tests.support.runtime import client_of, ignore

pytestmark = pytest.mark.live

COLOUR = "What colour is the circle?"
TEMPLATE = "<|im_start|>User: {{ .Prompt }}<end_of_utterance>\nAssistant:"


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeing")
    library = Library(folder, RuntimeSettings())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(projector, "_MOST_TILES", 1)  # A fraction of the time, for these pictures.
        model = asyncio.run(library.pull("HuggingFaceTB/SmolVLM-256M-Instruct", "", ignore))
    yield model
    shutil.rmtree(folder)


@pytest.fixture
def configured(live_home, tmp_path):
    brief = {"sampling.temperature": 0, "context_window": 2048}
    return lambda model, **flags: load_config(tmp_path, {"model": model, **brief, **flags}).config


async def test_the_projector_is_loaded_for_the_first_image_and_stays(seeing, configured, home):
    config = configured(str(seeing.path))
    server = EmbeddedServer(home, config.runtime)

    async def pid_for_text():
        model = await open_choice(ModelChoice(config.model, ""), config, ignore)
        assert model.capabilities.vision
        return (await server.status()).pid

    blind = await pid_for_text()
    assert "harbor" in (await looker(config, ignore)(sign("HARBOR"), "Which word is this?")).lower()
    assert blind != (await server.status()).pid == await pid_for_text()


async def test_the_users_own_llama_server_loads_the_projector(seeing, live_home):
    """It is not shown an image: conda-forge's build, without AVX, takes minutes over one."""
    server = EmbeddedServer(live_home, RuntimeSettings(binary=program("llama-server"), threads=1))
    lease = server.lease(seeing.name, seeing.path, 2048, ignore, projector_of(seeing.path))
    async with client_of(lease) as client:
        assert (await client.get("/props")).json()["modalities"]["vision"]


async def test_ollama_sees(seeing, configured, tmp_path):
    instructions = f'FROM "{projector_of(seeing.path)}"\nTEMPLATE """{TEMPLATE}"""\n'
    with ollama_serving(tmp_path, seeing.path, instructions) as url:
        look = looker(configured(f"ollama:{OLLAMA_MODEL}", url=url), ignore)
        assert "blue" in (await look(disc("blue"), COLOUR)).lower()


async def test_a_model_without_a_projector_refuses(live_model, configured):
    with pytest.raises(ToolError, match=r"cannot see images.*OCR"):
        await looker(configured(live_model.name), ignore)(disc("red"), COLOUR)
