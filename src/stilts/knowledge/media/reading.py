"""Reading a recording or a subtitle file, and remembering what was heard."""

import asyncio
import hashlib
import io
import re
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from pydantic import BaseModel

from stilts.core.errors import ToolError
from stilts.core.events import Emit, Notice, Progress
from stilts.knowledge.documents.document import Document
from stilts.knowledge.documents.files import Version, checked_version
from stilts.knowledge.media import subtitles
from stilts.knowledge.media.jobs import run_job
from stilts.knowledge.media.settings import MediaSettings
from stilts.knowledge.media.transcript import Cue, Transcript, clock
from stilts.knowledge.media.whispers import Whisper
from stilts.runtime.locks import holding
from stilts.runtime.machine import this_machine
from stilts.runtime.settings import RuntimeSettings
from stilts.workspace.blobs import write_whole

# Not .ts or .mts, which are more often TypeScript.
_RECORDINGS = frozenset(
    {
        *(".aac", ".aif", ".aiff", ".amr", ".caf", ".flac", ".m4a", ".m4b", ".mka", ".mp3"),
        *(".oga", ".ogg", ".opus", ".wav", ".wma", ".3gp", ".avi", ".flv", ".m2ts", ".m4v"),
        *(".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm", ".wmv"),
    }
)
_MAX_BYTES = 50 * 10**9
_CHUNK_BYTES = 2**23


def is_recording(name: str) -> bool:
    return PurePath(name).suffix.lower() in _RECORDINGS


def is_subtitles(name: str) -> bool:
    return PurePath(name).suffix.lower() in subtitles.SUFFIXES


def is_media(name: str) -> bool:
    return is_recording(name) or is_subtitles(name)


class _Heard(BaseModel):
    """A transcription so far. One that was stopped goes on from where it was."""

    cues: list[Cue] = []
    notes: list[str] = []
    language: str = ""
    until: float = 0
    is_whole: bool = False


@dataclass(frozen=True)
class MediaReader:
    settings: MediaSettings
    runtime: RuntimeSettings
    home: Path
    """Where Whisper models are kept."""
    state: Path
    """Where transcripts are kept."""
    _digests: dict[tuple[Path, Version], str] = field(default_factory=dict, init=False)

    async def document(self, path: Path, name: str, emit: Emit) -> Document:
        """Its places are times. `name` is what it is cited as."""
        return (await self.transcript(path, emit)).as_document(name)

    async def transcript(self, path: Path, emit: Emit, language: str = "") -> Transcript:
        if is_subtitles(path.name):
            return await asyncio.to_thread(subtitles.read_subtitles, path)
        language = _code(language or self.settings.language)
        whisper = Whisper(self.settings.model, self.home, self.runtime.hub_url)
        key = f"{await self._digest(path)} {whisper.identity} {language}"
        kept = self.state / "transcripts" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
        waiting = Notice(content=f"Waiting for another command that is transcribing {path.name}.")
        try:
            kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            async with holding(kept.with_suffix(".lock"), lambda: emit(waiting)):
                heard = _Heard(language=language)
                with suppress(FileNotFoundError, ValueError):
                    heard = _Heard.model_validate_json(kept.read_bytes())
                if not heard.is_whole:
                    await self._listen(path, whisper, heard, kept, emit)
        except OSError as error:
            raise ToolError(f"Cannot transcribe {path.name}: {error}.") from error
        if not heard.cues:
            raise ToolError(" ".join([f"No speech was heard in {path.name}.", *heard.notes]))
        model = PurePath(whisper.name).name
        origin = f"Transcribed by {model} (language: {heard.language}), which may mishear."
        return Transcript(
            cues=tuple(heard.cues), language=heard.language, notes=(origin, *heard.notes)
        )

    async def _listen(
        self, path: Path, whisper: Whisper, heard: _Heard, kept: Path, emit: Emit
    ) -> None:
        seconds = await asyncio.to_thread(_length, path)  # A bad file must not cost a download.
        job = run_job(
            "transcribe",
            path=path,
            start=heard.until,
            language=heard.language,
            model=await whisper.folder(emit),
            device=self.settings.device,
            threads=self.runtime.threads or this_machine().cores,
        )

        def show_progress() -> None:
            done = min(int(heard.until), seconds) if seconds else int(heard.until)
            emit(
                Progress(content=f"Transcribing {path.name}, in seconds", done=done, total=seconds)
            )

        if heard.until:
            emit(Notice(content=f"Resuming {path.name} at {clock(heard.until)}."))
        show_progress()
        try:
            async with aclosing(job):
                async for report in job:
                    match report:
                        case {"cue": cue, "language": language}:
                            heard.cues.append(Cue(**cue))
                            heard.until, heard.language = cue["end"], language
                        case {"heard": until}:
                            heard.until = until
                        case {"note": note} if note not in heard.notes:
                            heard.notes.append(note)
                    show_progress()
            heard.is_whole = True
        finally:
            write_whole(kept, io.BytesIO(heard.model_dump_json().encode()))

    async def _digest(self, path: Path) -> str:
        """A chunk at a time, so that a large file does not delay a cancellation."""
        key = path, checked_version(path, _MAX_BYTES)
        if key not in self._digests:
            digest = hashlib.sha256()
            with path.open("rb") as file:
                while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
                    digest.update(chunk)
            self._digests[key] = digest.hexdigest()
        return self._digests[key]


def _code(language: str) -> str:
    """Whisper's own, for one such as EN or pt-BR."""
    if not (found := re.fullmatch(r"auto|([a-z]{2,3})([-_]\w+)*|", language.strip().lower())):
        raise ToolError(f"Give the language as a code, such as en or de, not {language[:40]!r}.")
    return found[1] or ""


def _length(path: Path) -> int:
    from stilts.runtime.extras import require_extra

    require_extra("media", "Transcribing")
    from stilts.knowledge.media.sound import open_sound

    with open_sound(path) as sound:
        return int(sound.seconds)
