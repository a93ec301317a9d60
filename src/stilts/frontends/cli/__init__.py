"""The `stilts` command."""
