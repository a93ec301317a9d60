"""Settings for skills, tool folders and MCP servers."""

from stilts.core.settings import Settings


class ExtensionSettings(Settings):
    pass
