"""Commands for searching the web."""
