"""Keeping the conversation in the server's prompt cache, and saying why when it was not."""
