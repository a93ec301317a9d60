"""The conversation, and what opens over it."""
