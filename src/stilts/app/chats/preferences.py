"""The preferences that all chats share, kept in the store."""

from pathlib import Path
from typing import Any

from stilts.app.chats.errors import UnconfirmedError
from stilts.app.chats.options import (
    OF_A_CHAT,
    OF_ALL_CHATS,
    ChatOptions,
    Preferences,
    check,
    flags_for,
)
from stilts.app.config import Loaded, load_config
from stilts.app.hub import Hub
from stilts.app.toolbox import open_toolbox
from stilts.core.errors import UsageError
from stilts.core.tool import Effect
from stilts.tools.tool import Tool

_KEY = "chat preferences"


class Shared:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._flags_lead = True
        """The command line's flags come before the saved defaults, until new ones are saved."""

    @property
    def saved(self) -> Preferences:
        return Preferences.model_validate_json(self._hub.store.remembered(_KEY) or "{}")

    @property
    def workspace(self) -> Path:
        """Of a new chat."""
        flagged, saved = self._hub.launch.directory, self.saved.workspace
        if saved and Path(saved).is_dir() and not (flagged and self._flags_lead):
            return Path(saved)
        return flagged or Path.cwd()

    @property
    def defaults(self) -> ChatOptions:
        """Of a new chat."""
        defaults, hub = self.saved.defaults, self._hub
        if not self._flags_lead:
            return defaults
        flagged = {key: hub.flags[key] for key in OF_A_CHAT if hub.flags.get(key) is not None}
        mode = "chat" if hub.launch.no_tools else defaults.mode
        return defaults.model_copy(update={"mode": mode, "settings": defaults.settings | flagged})

    def usual(self, root: Path | None = None) -> Loaded:
        """The configuration of files, variables and flags alone."""
        return load_config(root or self.workspace, self._hub.flags)

    def flags(self, options: ChatOptions, root: Path) -> dict[str, Any]:
        return self._hub.flags | flags_for(options, self.saved, self.usual(root).config)

    def loaded(self, options: ChatOptions | None = None, root: Path | None = None) -> Loaded:
        root = root or self.workspace
        return load_config(root, self.flags(options or ChatOptions(), root))

    async def tools(self) -> list[Tool]:
        """Those that are turned off too. No program or server is started to list its own."""
        root, state = self.workspace, self._hub.launch.state
        async with open_toolbox(root, self.usual().config, lambda event: None, state) as toolbox:
            catalog = toolbox.catalog
            described = (
                tool for source in catalog.extensions.sources for tool in source.remembered
            )
            return [*catalog.known, *described]

    async def save(self, new: Preferences, *, confirmed: bool) -> None:
        old = self.saved
        check(new.settings, OF_ALL_CHATS, self.workspace)
        self.check_options(new.defaults, old.defaults, confirmed=confirmed)
        if new.workspace not in ("", old.workspace):
            new = new.model_copy(update={"workspace": str(folder(new.workspace))})
        freed = [name for name, rule in new.rules.items() if "runs" == rule != old.rules.get(name)]
        if freed and not confirmed:
            harmless = {tool.name for tool in await self.tools() if tool.effect is Effect.READ}
            if acting := [name for name in freed if name not in harmless]:
                raise UnconfirmedError(f"Let {', '.join(acting)} run unattended in every chat?")
        self._flags_lead &= (new.defaults, new.workspace) == (old.defaults, old.workspace)
        self._hub.store.remember(_KEY, new.model_dump_json())

    def check_options(self, new: ChatOptions, old: ChatOptions, *, confirmed: bool) -> None:
        check(new.settings, OF_A_CHAT, self.workspace)
        if "all" == new.settings.get("approve") != old.settings.get("approve") and not confirmed:
            raise UnconfirmedError(
                "Let every edit and command run unasked, outside the sandbox too?"
            )


def folder(path: str) -> Path:
    try:
        if (real := Path(path).expanduser().resolve()).is_dir():
            return real
    except (OSError, ValueError, RuntimeError):
        pass
    raise UsageError(f"There is no folder {path[:200]!r}.")
