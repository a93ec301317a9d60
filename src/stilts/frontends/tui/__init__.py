"""The terminal UI that `stilts` opens."""
