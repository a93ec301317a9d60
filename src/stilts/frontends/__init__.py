"""Ways in. They send commands and draw events, and hold no agent logic."""
