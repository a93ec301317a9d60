"""What goes into the window beside the conversation, and what outlives it."""
