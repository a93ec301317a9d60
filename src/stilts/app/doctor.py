"""Checking that Stilts can work here, and saying how to mend what cannot."""

import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stilts.app.config import Loaded, load_config
from stilts.app.connection import ModelChoice, choose_model, open_choice, sources_of
from stilts.app.home import home
from stilts.app.settings import Config
from stilts.core.errors import StiltsError, explained
from stilts.core.events import Emit
from stilts.core.messages import Message
from stilts.core.model import Request, Slot
from stilts.models.reference import HubReference, parse_reference
from stilts.models.routing.demand import Demand
from stilts.models.routing.picking import local_ranking
from stilts.runtime.building import CLONE, kind_for
from stilts.runtime.builds import Builds
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.extras import extras, install_command
from stilts.runtime.gpus import Gpu, installed_gpus, usable_gpus
from stilts.runtime.library import Library
from stilts.runtime.programs import own_program
from stilts.safety.sandbox import Sandbox
from stilts.store.sessions import Store

_ROOM_FOR_A_MODEL = 6 * 10**9
_GET_BUBBLEWRAP = "Install bubblewrap (apt install bubblewrap), and allow user namespaces."
_EXTRAS = {
    "browser": "pages that need scripts",
    "embeddings": "search by meaning",
    "eval": "PDFs in evaluation tasks",
    "mcp": "MCP servers",
    "media": "recordings and lecture PDFs",
    "ocr": "scans",
    "web": "web search and pages",
}


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Literal["ok", "warn", "fail"]
    detail: str
    """What was seen and, unless all is well, what to do."""


async def examine(root: Path, flags: Mapping[str, object], emit: Emit) -> AsyncIterator[Finding]:
    """It downloads nothing, and contacts no other machine but the chosen model's."""
    try:
        loaded = load_config(root, flags)
        yield Finding("config", "warn" if loaded.warning else "ok", loaded.warning or "Valid.")
    except StiltsError as error:
        yield Finding("config", "fail", str(error))
        loaded = Loaded(Config(), {})
    try:
        with Store(home()) as store:
            choice = choose_model(loaded, None, store)
            store.check_writable()
        yield _disk()
    except StiltsError as error:
        yield Finding("disk", "fail", str(error))
        choice = ModelChoice(loaded.config.model, loaded.config.url)
    async for finding in _model_and_server(choice, loaded.config, emit):
        yield finding
    yield await _sandbox(root, loaded.config)
    yield _extras()
    server = await EmbeddedServer(home(), loaded.config.runtime).status()
    for warning in server.warnings if server else ():
        yield Finding("cache", "warn", warning)
    if gpus := installed_gpus():
        yield _gpu(gpus, loaded)


def _disk() -> Finding:
    free = shutil.disk_usage(home()).free
    sizes = sorted(((_size(each), each.name) for each in home().iterdir()), reverse=True)
    large = ", ".join(f"{name} {size / 1e6:,.0f} MB" for size, name in sizes if size >= 10**6)
    detail = f"{free / 1e9:.1f} GB free for {home()}, which holds {large or 'next to nothing'}."
    if free >= _ROOM_FOR_A_MODEL:
        return Finding("disk", "ok", detail)
    advice = "A model may not fit: free space with `stilts models rm`, or set STILTS_HOME."
    return Finding("disk", "warn", f"{detail} {advice}")


def _size(path: Path) -> int:
    total = 0
    for each in (path, *path.rglob("*")):
        with suppress(OSError):
            total += each.lstat().st_size
    return total


def _extras() -> Finding:
    found = extras()
    if not (missing := [extra for extra, installed in found.items() if not installed]):
        return Finding("extras", "ok", f"All are installed: {', '.join(found)}.")
    uses = ", ".join(f"{e} ({_EXTRAS[e]})" if e in _EXTRAS else e for e in missing)
    mend = f"Leave out any that you do not need, and run: {install_command(*missing)}"
    return Finding("extras", "warn", f"Not installed: {uses}. {mend}")


def _gpu(gpus: Sequence[Gpu], loaded: Loaded) -> Finding:
    settings, names = loaded.config.runtime, ", ".join(gpu.name for gpu in gpus)
    try:
        program = own_program(settings)
        usable = usable_gpus(program)
    except StiltsError as error:
        return Finding("gpu", "warn", f"{names} could not be tried. {error}")
    if usable and settings.gpu_layers != 0:
        return Finding("gpu", "ok", f"{', '.join(gpu.name for gpu in usable)} runs GGUF models.")
    if usable:
        source = loaded.sources["runtime.gpu_layers"]
        mend = f'Set runtime.gpu_layers to "auto"; it is 0 by {source}.'
        return Finding("gpu", "warn", f"{names} is unused. {mend}")
    kind, active = kind_for(gpus).replace("metal", "auto"), Builds(home()).active()
    command = f"stilts runtime build {kind}"
    mend = f"Run: {command}" if active else f"Run: {CLONE} && {command} --source llama.cpp"
    if settings.backend == "embedded":
        mend = f"Remove runtime.backend. {mend}"
    unable = f"{program or 'the embedded server'} cannot see it"
    return Finding("gpu", "warn", f"{names} is unused by GGUF models: {unable}. {mend}")


async def _model_and_server(
    choice: ModelChoice, config: Config, emit: Emit
) -> AsyncIterator[Finding]:
    library, subject = Library(home(), config.runtime), "model"
    try:
        if not choice.model:
            ranking = await local_ranking(sources_of(config, choice.url))
            for best in ranking.best_first(Demand(hard=True))[:1]:
                choice = ModelChoice(best.name, best.url)
        if missing := _missing_model(choice, library):
            yield Finding("model", "warn", missing)
            yield Finding("server", "warn", "Not tried, for want of a model.")
            return
        async with aclosing(await open_choice(choice, config, emit)) as model:
            able = model.capabilities
            calls = "native" if able.native_calls else "prompted"
            detail = f"{model.name}: {able.context_window:,} tokens, {calls} calls."
            yield Finding("model", "ok", detail)
            subject = "server"
            hello = Request([Message.user("Hi")], think="off", max_tokens=1, slot=Slot.SIDE)
            async for _ in model.stream(hello):
                pass
        yield Finding("server", "ok", f"{choice.url or 'The server'} answers.")
    except StiltsError as error:
        yield Finding(subject, "fail", str(error))
        if subject == "model":
            yield Finding("server", "fail", "No answer. Mend the model's problem, above, first.")
    except OSError as error:
        yield Finding(subject, "fail", explained(error))


def _missing_model(choice: ModelChoice, library: Library) -> str:
    if not choice.model:
        return "None yet. The first `stilts ask` downloads one, or use `stilts models pull`."
    reference = parse_reference(choice.model)
    if isinstance(reference, HubReference) and not library.matching(
        reference.repo, reference.quant
    ):
        return f"Not downloaded yet. Run: stilts models pull {choice.model}"
    return ""


async def _sandbox(root: Path, config: Config) -> Finding:
    sandbox = Sandbox(root, config.commands)
    if sandbox.name == "none":
        mend = _GET_BUBBLEWRAP if sys.platform == "linux" else "There is none for this system."
        if config.commands.sandbox != "auto":
            mend = 'Set commands.sandbox to "auto".'
        return Finding("sandbox", "warn", f"None, so each command must be approved. {mend}")
    try:
        with tempfile.TemporaryDirectory() as empty:
            trial = Sandbox(Path(empty), config.commands)
            done = await trial.run([trial.python, "-c", "pass"])
    except StiltsError as error:
        return Finding("sandbox", "fail", str(error))
    if not done.ok:
        advice = "Add the interpreter's folder to commands.readable_paths."
        return Finding("sandbox", "fail", f"Python fails in it ({done.output.strip()}). {advice}")
    if sandbox.name == "landlock":
        return Finding("sandbox", "warn", f"Landlock, which cannot protect .git. {_GET_BUBBLEWRAP}")
    if sandbox.name == "seatbelt":
        return Finding("sandbox", "warn", "sandbox-exec starts, but its profile is untested.")
    return Finding("sandbox", "ok", f"{sandbox.name} works.")
