"""The user's folder: its paths, edits to it, and snapshots of it."""
