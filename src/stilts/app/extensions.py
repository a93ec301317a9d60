"""Adding the user's own tools to the built-in ones."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path

from stilts.app.home import home
from stilts.app.plugins import Plugins, load_plugins
from stilts.app.settings import Config
from stilts.core.errors import ToolError
from stilts.core.model import CHARS_PER_TOKEN
from stilts.tools.catalog import USE_TOOL, Catalog, Extensions, size_of
from stilts.tools.context import ToolContext
from stilts.tools.extensions.mcp.entries import PROJECT_FILES, ServersFile
from stilts.tools.extensions.mcp.server import Launch, Server, prefix_of
from stilts.tools.extensions.programs import PROJECT_FOLDER, Program, executables
from stilts.tools.extensions.settings import ExtensionSettings
from stilts.tools.extensions.skills import Skills, skills_in
from stilts.tools.extensions.source import tool_name
from stilts.tools.extensions.trust import HOW_TO_TRUST, Trust, digest
from stilts.tools.tool import Tool


@asynccontextmanager
async def open_catalog(
    built_in: Sequence[Tool], context: ToolContext, config: Config
) -> AsyncIterator[Catalog]:
    """Nothing is started here, except a source of a pinned tool whose list is not on disk."""
    if not config.extensions.enabled:
        yield Catalog(built_in)
        return
    gathering = _Gathering(built_in, context, config.extensions)
    skills, plugins, servers = gathering.skills(), gathering.plugins(), gathering.servers()
    sources = [*gathering.programs(), *servers]
    extensions = Extensions(sources, skills, playbooks=plugins.playbooks, enabled=True)
    known = [*built_in, *plugins.tools, *([skills.tool] if skills else [])]
    try:
        pinned = await gathering.pinned(Catalog(known, extensions=extensions))
        extensions = replace(extensions, pinned=pinned, warnings=gathering.warnings)
        yield Catalog(known, extensions=extensions)
    finally:
        await asyncio.gather(*(server.aclose() for server in servers))


class _Gathering:
    """Whatever is broken or untrusted is left out with a warning, and costs nothing else."""

    def __init__(
        self, built_in: Sequence[Tool], context: ToolContext, settings: ExtensionSettings
    ) -> None:
        self.warnings: list[str] = []
        self._context = context
        self._settings = settings
        self._root = context.workspace.root
        self._trust = Trust(home())
        self._taken = {name for tool in built_in for name in (tool.name, *tool.aliases)}
        self._taken |= {"tool_catalog", USE_TOOL.name, "skill"}

    def skills(self) -> Skills:
        warn = self.warnings.append
        own = [*map(_users_path, self._settings.skill_folders), home() / "skills"]
        found = [skill for root in own for skill in skills_in(root, warn)]
        if (in_project := self._root / ".agents" / "skills") not in own:
            found += skills_in(in_project, warn, within=self._root)
        return Skills({skill.name.lower(): skill for skill in found})

    def plugins(self) -> Plugins:
        plugins = load_plugins()
        self.warnings += plugins.warnings
        tools = [tool for tool in plugins.tools if self._claim(tool.name, "a plug-in's tool")]
        return replace(plugins, tools=tools)

    def programs(self) -> list[Program]:
        warn, seconds = self.warnings.append, self._settings.start_seconds
        found = []
        for path in executables(self._root / PROJECT_FOLDER, warn):
            with self._warning_of(path):
                if not self._trust.covers(path, content := digest(path)):
                    raise ToolError(HOW_TO_TRUST)
                found.append((path, content))
        overridden = {path.stem for path, _ in found}
        found += [(p, b"") for p in executables(home() / "tools", warn) if p.stem not in overridden]
        return [
            Program(path, home(), self._context, seconds, trusted)
            for path, trusted in found
            if self._claim(tool_name(path.stem), str(path))
        ]

    def servers(self) -> list[Server]:
        """Of two with one name, the later is used."""
        launches: dict[str, Launch] = {}
        for path in map(_users_path, self._settings.mcp_files):
            with self._warning_of(path):
                launches |= self._launches(path, in_project=False)
        usual = [(home() / "mcp.json", False), *((self._root / p, True) for p in PROJECT_FILES)]
        for path, in_project in usual:
            if os.access(path, os.F_OK):
                with self._warning_of(path):
                    launches |= self._launches(path, in_project=in_project)
        return [
            Server(name, launch, self._settings, home(), self._context.emit)
            for name, launch in launches.items()
            if not launch.entry.disabled
        ]

    async def pinned(self, catalog: Catalog) -> list[Tool]:
        tools: list[Tool] = []
        room = self._settings.pinned_tokens
        for name in dict.fromkeys(self._settings.pinned):
            with self._warning_of(f"the pin {name}"):
                await catalog.load(name)
                tool = catalog.find(name)
                if (tokens := size_of(tool.spec) // CHARS_PER_TOKEN) > room:
                    raise ToolError(
                        f"It takes about {tokens} tokens, and extensions.pinned_tokens leaves"
                        f" {room}. tool_catalog still finds it."
                    )
                room -= tokens
                tools.append(tool)
        return tools

    def _launches(self, path: Path, *, in_project: bool) -> dict[str, Launch]:
        file = ServersFile.read(path, self.warnings.append)

        def is_trusted() -> bool:
            try:
                return not in_project or self._trust.covers(path, file.fingerprint(self._root))
            except ToolError:
                return False

        if file.entries and not is_trusted():
            raise ToolError(HOW_TO_TRUST)
        # The user's own do not start in the workspace, where `npx` or `python -m` would find code.
        folder = self._root if in_project else path.parent
        launches = {}
        for name, written in file.entries.items():
            with self._warning_of(f"the server {prefix_of(name)} in {path}"):
                entry = written if written.disabled else written.expanded(self._root)
                entry = entry.model_copy(update={"cwd": str(folder / entry.cwd)})
                launches[prefix_of(name)] = Launch(entry, is_trusted)
        return launches

    def _claim(self, name: str, claimant: str) -> bool:
        if name in self._taken:
            self.warnings.append(f"Ignoring {claimant}. There is already a tool called {name}.")
            return False
        self._taken.add(name)
        return True

    @contextmanager
    def _warning_of(self, what: object) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            self.warnings.append(f"Ignoring {what}. {error}")


def _users_path(written: str) -> Path:
    """A relative one starts at the Stilts home, and so never leads into a workspace by chance."""
    return home() / os.path.expanduser(written)  # noqa: PTH111  Path's raises for an unknown user.
