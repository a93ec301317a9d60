"""Reaching what the user has added: their tools, their skills, and playbooks from plug-ins."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from stilts.agent.guards.named_files import open_named_files
from stilts.agent.loop import FreeLoop
from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import calling, checks, intent, literals
from stilts.agent.playbooks.steps.grounding import UNSURE
from stilts.agent.playbooks.steps.task import Task, observe
from stilts.agent.run import Answer, Run
from stilts.agent.system import SYSTEM, SYSTEM_WITHOUT_TOOLS
from stilts.core.errors import StiltsError, failure
from stilts.core.messages import Message
from stilts.tools.extensions.skills import Skill
from stilts.tools.tool import Tool

_FROM_RESULT = Question(
    "Answer the request from the tool's result, briefly. Copy names and numbers exactly."
)
_SHORT_RESULT_CHARS = 500
_ANSWER_TOKENS = 120

Playbook = Callable[[Run, Task], Awaitable[Answer | None]]


@dataclass(frozen=True)
class _Offer:
    description: str
    take: Callable[[], Awaitable[Answer | None]]


async def use(run: Run, text: str) -> Answer | None:
    """None if nothing fits. A user without extensions is asked no question."""
    catalog = run.executor.toolbox.catalog
    if not (catalog.extensions.enabled and run.settings.uses("extensions")):
        return None
    await catalog.discover(run.emit)
    offers = {
        name: _Offer(playbook.__doc__ or "", partial(_play, run, text, name, playbook))
        for name, playbook in catalog.extensions.playbooks.items()
    }
    for skill in catalog.extensions.skills if catalog.has_skills else ():
        offers[skill.name] = _Offer(skill.description, partial(_load, run, text, skill))
    for tool in catalog.added:
        offers[tool.name] = _Offer(tool.spec.description, partial(_call, run, text, tool))
    chosen = await calling.pick(run, text, {name: o.description for name, o in offers.items()})
    return await offers[chosen].take() if chosen else None


async def follow(run: Run) -> Answer | None:
    """For a skill that the user named. One that is to change something needs the free loop."""
    skill = run.executor.toolbox.catalog.extensions.skills.find(run.prompt.skill)
    return None if await _acts(run, run.prompt.text or skill.description) else await _reply(run)


async def _load(run: Run, text: str, skill: Skill) -> Answer | None:
    if await _acts(run, text):
        return None  # A small model does more with the built-in playbooks than in the free loop.
    loaded = checks.allowed(await run.call("skill", name=skill.name))
    instructions = f"Follow these instructions:\n{loaded.result.text}\n\n{text}"
    run.record(Message.user(instructions, from_harness=True))
    return await _reply(run)


async def _acts(run: Run, text: str) -> bool:
    """A small model takes "write a haiku" for an edit, so an edit must also name a file."""
    if run.prompt.material:
        return False
    odds = await intent.guess(run, text)
    return odds["fix"] + odds["run"] + odds["edit"] * bool(literals.path_like(text)) > 0.5


async def _reply(run: Run) -> Answer:
    """The skill is in the conversation. The files that the request names join it."""
    opened = await open_named_files(run)
    if files := "\n\n".join(f"{name}:\n{outcome.result.text}" for name, outcome in opened):
        run.record(Message.user(f"{files}\n\nNow follow the instructions.", from_harness=True))
    if run.system.startswith(SYSTEM):
        run.system = SYSTEM_WITHOUT_TOOLS
    return await FreeLoop(run, []).answer()


async def _call(run: Run, text: str, tool: Tool) -> Answer:
    arguments = await calling.arguments_for(run, text, tool)
    outcome = checks.allowed(await run.call(tool.name, **arguments))
    result = outcome.result.text.strip()
    if not outcome.ok:
        return Answer.failure(f"{tool.name} failed: {result}")
    # The call is the source, so that the user sees what the result is an answer to.
    source = f"{tool.name} {json.dumps(arguments, ensure_ascii=False)}"
    if len(result) > _SHORT_RESULT_CHARS:
        result = await _in_short(run, text, result) or result
    if guessed := calling.guessed(arguments, text):
        result = f"{UNSURE} The model chose {' and '.join(guessed)} by itself.\n{result}"
    return Answer(result, (source,))


async def _in_short(run: Run, text: str, result: str) -> str | None:
    """None unless the result bears out its names and figures."""
    seen = f"Result:\n{result[: run.window.chars('evidence')]}\n\nRequest: {text}"

    def holds(answer: str) -> bool:
        names = [*literals.code_names(answer), *literals.proper_names(answer)]
        is_named = all(name.lower() in seen.lower() for name in names)
        return is_named and not literals.invents_figures(answer, seen)

    asked = _FROM_RESULT.about(seen)
    answer = await extract(run, asked, holds, max_tokens=_ANSWER_TOKENS, stop=(), tries=1)
    return answer and f"{answer}\nThe whole result is in /evidence {len(run.log.evidence)}."


async def _play(run: Run, text: str, name: str, playbook: Playbook) -> Answer | None:
    task = await observe(run, text)
    try:
        answer = await playbook(run, task)
        if not isinstance(answer, Answer | None):
            raise TypeError("it must return an Answer or None")
    except StiltsError:
        raise
    except (Exception, SystemExit) as error:
        run.executor.turn.rollback()
        run.notify(f"Going on without the playbook {name}, which failed. {failure(error)}")
        return None
    return answer
