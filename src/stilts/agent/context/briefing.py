"""The state of the work in words, for a model or a person who has not seen the messages."""

import re
from collections.abc import Sequence

from stilts.agent.context.working_set import clip, next_action, open_questions
from stilts.store.log import WorkState

HEADING = "# State of the work"

_LATER_REQUEST_CHARS = 200
_SECTION = re.compile(
    r"^(Goal|Last request|Changed files|Checks|Last error|Notes|Summary|Requests in between"
    r"|Results \(.*\)|Not seen yet|Next):",
    re.MULTILINE,
)


def briefing(state: WorkState, chars: int, *, current: str = "") -> str:
    """Goal, changes and checks come first and whole. The rest shares what is left of `chars`.

    `current` is a request that follows the briefing, and so need not be in it.
    """
    requests = list(state.requests[: -1 if state.requests[-1:] == (current,) else None])
    firm = [
        *(f"Goal: {clip(goal, chars // 2)}" for goal in requests[:1]),
        *(f"Last request: {clip(last, chars // 3)}" for last in requests[1:][-1:]),
        *facts(state, chars),
    ]
    between = [" ".join(clip(text, _LATER_REQUEST_CHARS).split()) for text in requests[1:-1]]
    room = max(chars - sum(map(len, firm)), 0)
    loose = [
        *_listed("Notes", state.notes, max(room // 3, chars // 8)),
        *([f"Summary: {clip(state.summary, room // 2)}"] if state.summary else []),
        *_listed("Requests in between", between, room // 6),
        *findings(state, room // 3),
    ]
    return "\n".join([HEADING, *firm, *loose])


def state_in(text: str) -> WorkState:
    """What a briefing says, read back. A file in some other form is all summary."""
    opening, *parts = _SECTION.split(text.removeprefix(HEADING))
    said: dict[str, str] = {}
    for label, body in zip(parts[::2], parts[1::2], strict=True):
        said[label] = f"{said[label]}\n{label}:{body}".strip() if label in said else body.strip()

    def items(label: str, separator: str) -> tuple[str, ...]:
        return tuple(filter(None, said.get(label, "").removeprefix("- ").split(separator)))

    return WorkState(
        requests=tuple(filter(None, map(said.get, ("Goal", "Last request")))),
        changed=items("Changed files", ", "),
        checks=tuple(re.findall(r"(?s)(.+?: (?:passed|failed))(?:; |$)", said.get("Checks", ""))),
        notes=items("Notes", "\n- "),
        error=said.get("Last error", ""),
        summary=f"{opening}{said.get('Summary', '')}".strip(),
    )


def facts(state: WorkState, chars: int) -> list[str]:
    labelled = {
        "Changed files": ", ".join(state.changed),
        "Checks": "; ".join(state.checks),
        "Last error": state.error,
    }
    return [f"{label}: {clip(text, chars // 3)}" for label, text in labelled.items() if text]


def findings(state: WorkState, chars: int) -> list[str]:
    lines = _listed("Results (read_evidence shows one again)", state.findings, chars)
    if unseen := open_questions(state):
        lines.append(f"Not seen yet: {', '.join(unseen)}")
    return lines


def next_step(state: WorkState) -> str:
    return f"Next: {next_action(state)}."


def _listed(title: str, items: Sequence[str], chars: int) -> list[str]:
    """The newest that fit."""
    kept: list[str] = []
    for item in dict.fromkeys(reversed(items)):
        if (chars := chars - len(item) - 3) < 0:
            break
        kept.insert(0, f"- {item}")
    return [f"{title}:", *kept] if kept else []
