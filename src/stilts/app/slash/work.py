"""Commands for the plan and the session's changes."""
