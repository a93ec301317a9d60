"""The models on this machine: `models/OWNER/REPO/QUANT/*.gguf` in the Stilts home.

A folder gets that name only once it is complete. Unfinished pulls wait in `models/.partial`.
"""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stilts.core.errors import ModelError, UsageError, cause_and_remedy
from stilts.core.events import Emit, Notice
from stilts.runtime.locks import holding, try_lock
from stilts.runtime.projectors import projector_of
from stilts.runtime.quants import is_model, preference
from stilts.runtime.settings import RuntimeSettings

REPO = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


@dataclass(frozen=True)
class InstalledModel:
    repo: str
    quant: str
    files: tuple[Path, ...]

    @property
    def name(self) -> str:
        return f"hf:{self.repo}:{self.quant}"

    @property
    def path(self) -> Path:
        """The file to load. The server finds the other parts of a split model beside it."""
        return self.files[0]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in (*self.files, projector_of(self.path)) if file)

    def answers_to(self, name: str, quant: str) -> bool:
        short = self.repo.partition("/")[2].lower()
        names = (self.repo.lower(), short, short.removesuffix("-gguf"))
        return name.lower() in names and quant.upper() in ("", self.quant)


class Library:
    def __init__(self, home: Path, settings: RuntimeSettings) -> None:
        self._folder = home.absolute() / "models"
        self._settings = settings

    def list(self) -> Sequence[InstalledModel]:
        models = []
        for folder in self._folder.glob("[!.]*/*/*"):
            if files := sorted(file for file in folder.glob("*") if is_model(file.name)):
                owner, repo, quant = folder.parts[-3:]
                models.append(InstalledModel(f"{owner}/{repo}", quant, tuple(files)))
        return sorted(models, key=lambda model: (model.repo.lower(), preference(model.quant)))

    def matching(self, name: str, quant: str = "") -> Sequence[InstalledModel]:
        """`name` is OWNER/REPO, or REPO with or without its `-GGUF`, in any letter case."""
        return [model for model in self.list() if model.answers_to(name, quant)]

    def find(self, name: str, quant: str = "") -> InstalledModel:
        """The model of that name, in its preferred quantisation unless one is given."""
        matches = self.matching(name, quant)
        if len({model.repo.lower() for model in matches}) > 1:
            raise ModelError(f"{name} could be any of {_names(matches)}. Give the full name.")
        if not matches:
            installed = self.list()
            asked = f"{name}:{quant}" if quant else name
            repo = asked if REPO.fullmatch(name) else "OWNER/REPO"
            raise ModelError(
                f"Unknown model {asked}. "
                + (f"Installed: {_names(installed)}. " if installed else "None is installed. ")
                + f"To download one: stilts models pull {repo}"
            )
        return matches[0]

    async def pull(self, repo: str, quant: str, emit: Emit) -> InstalledModel:
        """The model, downloaded first if it is not here. An empty `quant` accepts any."""
        if not REPO.fullmatch(repo):
            raise UsageError(f"{repo} is not a repository. Write it as hf:OWNER/REPO[:QUANT].")
        if not self.matching(repo, quant):
            waiting = Notice(content=f"Waiting for another command that is pulling {repo}.")
            try:
                async with holding(self._lock(repo), lambda: emit(waiting)):
                    if not self.matching(repo, quant):
                        await self._install(repo, quant, emit)
            except OSError as error:
                raise ModelError(
                    f"Cannot store {repo} in {self._folder}: {cause_and_remedy(error)}"
                ) from error
        return self.find(repo, quant)

    def remove(self, model: InstalledModel) -> None:
        try:
            shutil.rmtree(model.path.parent)
        except OSError as error:
            raise ModelError(f"Cannot remove {model.name}: {cause_and_remedy(error)}") from error
        _prune(model.path.parents[1])

    def discard_unfinished(self, repo: str) -> bool:
        """Deletes what an interrupted pull left, and says whether there was anything."""
        if not (REPO.fullmatch(repo) and self._partial(repo).exists()):
            return False
        if not (lock := try_lock(self._lock(repo))):
            raise ModelError(f"Another command is pulling {repo}. Stop it first.")
        try:
            shutil.rmtree(self._partial(repo))
        finally:
            lock.release()
        return True

    async def _install(self, repo: str, wanted_quant: str, emit: Emit) -> None:
        from stilts.runtime.hub import open_repository
        from stilts.runtime.pulling import Pull

        async with open_repository(self._settings.hub_url, repo) as repository:
            work = self._partial(repo) / repository.revision
            work.mkdir(parents=True, exist_ok=True)
            for outdated in set(work.parent.iterdir()) - {work}:
                shutil.rmtree(outdated)
            try:
                quant, files = await Pull(repository, work, emit).run(wanted_quant)
                finished = work.with_name(".finished")
                finished.mkdir()
                for file in files:
                    file.rename(finished / file.name)
                target = self._folder / repo / quant
                shutil.rmtree(target, ignore_errors=True)
                target.parent.mkdir(parents=True, exist_ok=True)
                finished.rename(target)
            finally:
                _prune(work)

    def _partial(self, repo: str) -> Path:
        return self._folder / ".partial" / repo.lower().replace("/", "+")

    def _lock(self, repo: str) -> Path:
        return Path(f"{self._partial(repo)}.lock")


def _names(models: Sequence[InstalledModel]) -> str:
    return ", ".join(model.name for model in models)


def _prune(folder: Path) -> None:
    """Removes the folder and its parent, each if it is empty."""
    for empty in (folder, folder.parent):
        with suppress(OSError):
            empty.rmdir()
