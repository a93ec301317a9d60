"""Commands for attached files."""
