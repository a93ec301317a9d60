"""The chat app in the browser, and the HTTP API under it."""
