"""The slash commands, in one registry that every front end shares."""

import re


def is_command(text: str) -> bool:
    """A prompt may start with a path, such as /etc/hosts or /tmp. A lone word is a slip."""
    if not (found := re.match(r"(/[A-Za-z-]+)(\s|$)", text)):
        return False
    from stilts.app.slash.registry import COMMANDS

    return found[1].lower() in COMMANDS or found[1] == text.strip()
