"""What is added at the end of the prompt, where it costs the cache nothing."""

from stilts.agent.context import briefing
from stilts.agent.context.working_set import clip, state_of
from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import evidence, grounding
from stilts.agent.run import Run
from stilts.store.log import Note

_DISTIL = Question("Say in one sentence what the result shows about the request.")
_WORTH_DISTILLING = 1_500
_REQUEST_CHARS = 400


def reminder(run: Run) -> str:
    """The lines of the working set that the conversation does not hold yet.

    While the window is mostly empty, the results themselves are near, so only notes are given.
    """
    if not run.settings.uses("working-set"):
        return ""
    window, state = run.window, state_of(run.log, run.executor)
    chars, held = window.chars("notes"), "\n".join(m.text for m in run.log.messages)
    lines = [f"Note: {clip(note, chars)}" for note in state.notes if clip(note, chars) not in held]
    if window.pressure != "low" and (state.findings or state.changed):
        level = f"Context pressure is {window.pressure}."
        latest = held[held.rfind(level) :] if level in held else ""
        standing = [*briefing.facts(state, chars), f"{level} {briefing.next_step(state)}"]
        if any(line not in latest for line in standing):
            lines += [
                standing.pop(),
                *standing,
                *([] if latest else briefing.findings(state, chars)),
            ]
    return clip("\n".join(lines), 2 * chars)


async def distil(run: Run, outcome: Outcome) -> None:
    """Note what a long result says, in the model's words, if the result bears them out."""
    text, request = outcome.result.text, clip(run.prompt.text, _REQUEST_CHARS)
    if not (run.settings.distil and outcome.ok and len(text) > _WORTH_DISTILLING):
        return
    source = [evidence.Snippet("", [evidence.Line(text)])]
    sentence = await extract(
        run,
        _DISTIL.about(f"Result:\n{text}\n\nRequest: {request}"),
        lambda sentence: not grounding.unsupported(sentence, request, source),
        max_tokens=80,
        tries=1,
    )
    if sentence:
        run.log.append(Note(text=f"E{outcome.number}: {sentence}", distilled=True))
