"""Tools that users add: skills, programs, entry points and MCP servers."""
