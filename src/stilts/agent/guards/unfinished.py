"""Noticing a reply that announces a step and stops.

This reads the grammar of the model's own last sentence, never the user's intent. Beyond the
closing colon it knows only English, and a wrong guess costs one nudge.
"""

import re

from stilts.agent.guards.sentences import sentences

_ABOUT_TO = re.compile(
    r"(?:^|[,;] |\b(?:now|so|next|first|then|and) )"
    r"(?:I['\u2019]ll|I will|I(?:['\u2019]m| am) going to|I (?:now )?need to|let me|let['\u2019]s)"
    r" (?!know\b|not\b|be\b|need\b)",
    re.IGNORECASE,
)
_ADDRESSES_THE_USER = re.compile(r"\?$|\byou\b(?<!for you)", re.IGNORECASE)


def announces_a_step(text: str) -> bool:
    last = sentences(text)[-1]
    if last.endswith((":", "\uff1a")):
        return True
    return bool(_ABOUT_TO.search(last)) and not _ADDRESSES_THE_USER.search(last)
