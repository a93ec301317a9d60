"""llama.cpp's command line program, for a machine where no server can run.

Each request starts the program, loads the model and reads the whole prompt.
"""

import asyncio
import codecs
import io
import json
import re
import sys
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from stilts.core.errors import ContextOverflowError, ModelError
from stilts.core.model import Capabilities, Delta, Reply, Request, Usage
from stilts.models.dialects.reader import Reader
from stilts.models.history import normalise
from stilts.models.llama import grammar_of
from stilts.models.prompted import in_plain_text
from stilts.models.settings import Sampling
from stilts.runtime.gpus import usable_gpus
from stilts.runtime.header import read_contents
from stilts.runtime.launching import dumped, require_gpu
from stilts.runtime.log import failure_in, read_log
from stilts.runtime.planning.anatomy import read_anatomy
from stilts.runtime.planning.guard import refusal_for_model
from stilts.runtime.programs import dying_with_parent, environment, options_of, own_program
from stilts.runtime.settings import RuntimeSettings
from stilts.runtime.tuning import as_options

_ONE_PLAIN_TURN = (
    "--jinja --conversation --single-turn --simple-io --no-display-prompt --no-escape "
    "--no-context-shift --no-warmup --perf"
)
_SAMPLING_OPTIONS = {
    "temperature": "--temp",
    "top_p": "--top-p",
    "top_k": "--top-k",
    "min_p": "--min-p",
    "repeat_penalty": "--repeat-penalty",
    "repeat_last_n": "--repeat-last-n",
    "seed": "--seed",
    "max_tokens": "--predict",
}
# The program has no switch for thinking, so the template is told.
_NO_THINKING = "{%- set enable_thinking = false -%}"
_SPEAKERS = {"user": "User: ", "assistant": "Assistant: "}
_END = " [end of text]\n"
_SIGN_OFF = "\n\n"
_TOO_LONG = re.compile(r"prompt is too long \((\d+) tokens")
_COUNTS = re.compile(r"prompt eval time =.*?/ +(\d+) tokens.*\n.*eval time =.*?/ +(\d+) runs")


class LlamaCliModel:
    def __init__(
        self, name: str, command: Sequence[str], template: str, window: int, sampling: Sampling
    ) -> None:
        self.name = name
        self.capabilities = Capabilities(
            window, thinking="enable_thinking" in template, constraints=True
        )
        self._command = command
        self._template = template
        self._sampling = sampling
        self._turn = asyncio.Lock()  # The guard admitted one copy of the model.

    @classmethod
    def open(
        cls, name: str, path: Path, window: int, settings: RuntimeSettings, sampling: Sampling
    ) -> Self:
        program = own_program(settings)
        assert program, "runtime.backend is llama-cli"
        if "--in-prefix" not in (offered := options_of(program)):
            raise ModelError(
                f"{program} cannot print a plain reply. Put llama-completion beside it, "
                "or run `stilts runtime build`."
            )
        model = read_anatomy(path)
        if why := refusal_for_model(model, window := model.window(window), settings):
            raise ModelError(f"Cannot load {name}. {why}")
        require_gpu(dumped(settings), program)
        tuned = as_options(dumped(settings), offered, gpu=bool(usable_gpus(program)), server=False)
        command = [str(program), "--model", str(path), "--ctx-size", str(window), *tuned]
        template = str(read_contents(path)[0].get("tokenizer.chat_template") or "")
        return cls(name, [*command, *_ONE_PLAIN_TURN.split()], template, window, sampling)

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        reader, output = Reader(request), Output(request.stop)
        # The conversation goes in private files, since anyone may read a command line.
        with tempfile.TemporaryDirectory(prefix="stilts-", ignore_cleanup_errors=True) as folder:
            command, log = self._command_for(request, Path(folder)), Path(folder, "log")
            async with self._turn, _running(command, log) as child:
                while child.stdout and (data := await child.stdout.read(4096)):
                    for delta in reader.feed(output.feed(data)):
                        yield delta
                    if output.stopped or reader.ran_on:
                        break
                else:
                    if await child.wait():
                        raise self._failure(read_log(log))
            counts = _COUNTS.search(read_log(log))
        rest, cut_off = output.finish()
        cut_off &= not reader.ran_on
        for delta in (*reader.feed(rest), *reader.finish((), cut_off=cut_off)):
            yield delta
        # The first token of the reply is counted with the prompt.
        usage = Usage(int(counts[1]), 0, int(counts[2]) + 1) if counts else Usage()
        yield Reply(*reader.result(), cut_off, usage)

    async def count(self, request: Request) -> int | None:
        return None

    async def aclose(self) -> None:
        """Nothing is held between requests."""

    def _command_for(self, request: Request, folder: Path) -> list[str]:
        files = dict(zip(("--system-prompt-file", "--file"), _prompts(request), strict=True))
        if request.choices:
            files["--grammar-file"] = grammar_of(request.choices)
        elif request.schema is not None:
            files["--json-schema-file"] = json.dumps(dict(request.schema))
        if self.capabilities.thinking and (request.think == "off" or len(files) > 2):
            files["--chat-template-file"] = _NO_THINKING + self._template
        command = list(self._command)
        for option, text in files.items():
            if text:
                (path := folder / option.lstrip("-")).write_bytes(text.encode(errors="replace"))
                command += [option, str(path)]
        for key, option in _SAMPLING_OPTIONS.items():
            values = (getattr(request, key, None), self._sampling.sent.get(key))
            if (value := next((v for v in values if v is not None), None)) is not None:
                command += [option, str(value)]
        return command

    def _failure(self, log: str) -> ModelError:
        if too_long := _TOO_LONG.search(log):
            return ContextOverflowError(
                "The conversation does not fit the model's window. "
                "Start a new session or load the model with a larger window.",
                window=self.capabilities.context_window,
                tokens=int(too_long[1]),
            )
        return ModelError(f"{self._command[0]} failed on {self.name}: {failure_in(log)}.")


class Output:
    """The reply within what the program prints. Its end is held back: it may be the sign-off."""

    def __init__(self, stops: Sequence[str]) -> None:
        self.stopped = False
        self._stops = list(filter(None, stops))
        self._keep = max(map(len, (_END + _SIGN_OFF, *stops)))
        self._held = ""
        self._label = _SPEAKERS["assistant"]  # A model may copy it from the quoted turns.
        utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=sys.platform == "win32")

    def feed(self, data: bytes) -> str:
        self._held += self._decoder.decode(data)
        if not self._label.startswith(self._held):
            self._held, self._label = self._held.removeprefix(self._label), ""
        return self._release(max(0, len(self._held) - self._keep))

    def finish(self) -> tuple[str, bool]:
        """The rest of the reply, and whether it was cut off."""
        text = self._held.removesuffix(_SIGN_OFF)
        self._held = text.removesuffix(_END)
        return self._release(len(self._held)), not (self.stopped or text.endswith(_END))

    def _release(self, count: int) -> str:
        starts = [at for stop in self._stops if 0 <= (at := self._held.find(stop)) < count]
        self.stopped |= bool(starts)
        text = self._held[: min(starts, default=count)]
        self._held = "" if self.stopped else self._held[count:]
        return text


def _prompts(request: Request) -> tuple[str, str]:
    """The system prompt and the one turn that the program takes, which quotes any earlier ones."""
    if request.images:
        raise ModelError('The llama-cli back end takes no images. Set runtime.backend to "auto".')
    *earlier, last = normalise(in_plain_text(request.messages, request.tools))
    system = earlier.pop(0).text if earlier and earlier[0].role == "system" else ""
    quoted = "".join(f"{_SPEAKERS[m.role]}{m.text}\n\n" for m in earlier)
    # With nothing to answer, the program would wait for a keyboard.
    turn = last.text if last.text.strip() else "Continue."
    return (
        system,
        f"The conversation so far:\n\n{quoted}Now reply to this:\n\n{turn}" if quoted else turn,
    )


@asynccontextmanager
async def _running(command: Sequence[str], log: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    try:
        with log.open("wb") as errors:
            child = await asyncio.create_subprocess_exec(
                *command,
                cwd=log.parent,
                env=environment(),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                preexec_fn=dying_with_parent(),
            )
    except OSError as error:
        raise ModelError(f"Cannot run {command[0]}: {error.strerror}.") from None
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.communicate()
