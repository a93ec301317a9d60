"""The slash commands, in one registry that every front end shares."""
