"""Whether a request is for the web, and which way to take it there."""

import asyncio
import re

from stilts.agent.playbooks import read, research
from stilts.agent.playbooks.steps import evidence, grounding, intent
from stilts.agent.playbooks.steps.checks import DeniedError
from stilts.agent.playbooks.steps.intent import Intent
from stilts.agent.playbooks.steps.search import is_covered
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.core.errors import ToolError
from stilts.knowledge.documents.reading import is_prose
from stilts.knowledge.web.found import Page, urls_in, without_urls
from stilts.tools.code import Found
from stilts.tools.web import WEB_TOOLS, is_open
from stilts.workspace.search import search

_QUESTIONS = ("search", "explain", "summarize", "reply")
_REPOSITORY = re.compile(
    r".+\.git/?|https://(www\.)?(github\.com|gitlab\.com|codeberg\.org)(/[\w.-]+){2}/?"
)
_SNIPPET_CHARS = (420, 240, 200)
_GREETING_WORDS = 3
_ASKED_FOR = 0.8
_LIKELY = 0.55
_PERHAPS_GENERAL = 0.28


async def if_wanted(run: Run, task: Task, chosen: Intent) -> Answer | None:
    """None leaves the request to the playbooks that stay on this machine."""
    toolbox = run.executor.toolbox
    if task.paths or run.prompt.attachments or not is_open(toolbox.context, toolbox.tools):
        return None
    text, asks = task.text, chosen in _QUESTIONS
    if urls := urls_in(text):
        is_outside = asks and not await _is_in_the_project(run, urls[0])
        return await _at(run, text, urls, chosen) if is_outside else None
    is_greeting = chosen == "reply" and len(text.split()) <= _GREETING_WORDS and "?" not in text
    may_be_public = asks and not (task.symbols or is_greeting)
    if may_be_public and toolbox.context.web.mode == "always":
        answer = await research.research(run, text)
        return _or_else(run, answer) if task.files else answer
    if chosen in ("edit", "fix"):
        return None  # Code that is to deal with the web is still the user's own.
    return await _if_the_model_would(run, task, may_be_public)


async def _if_the_model_would(run: Run, task: Task, may_be_public: bool) -> Answer | None:
    text = task.text
    odds = await intent.odds_of_web(run, text)
    is_ordered = odds["web"] > _ASKED_FOR
    is_likely = 1 - odds["local"] > _LIKELY or _follows_the_web(run)
    if not (is_ordered or (may_be_public and is_likely)):
        return None
    # A small model also leans to the web when the user's own code deals with it.
    general = await intent.odds_of_general(run, text) if task.files else 1
    may_be_local = bool(task.symbols) or general < _PERHAPS_GENERAL
    if odds["news"] > _LIKELY and not task.symbols and general < _LIKELY:
        may_be_local = await is_covered(run, text)  # No reference book has the news either.
    if is_ordered and not may_be_local:
        return await research.research(run, text, is_an_order=True)
    if is_ordered:
        found = await _if_allowed(run, text, is_an_order=True)
        return found and _or_else(run, found)
    if may_be_local:
        return None
    found = await _if_allowed(run, text, is_an_order=odds["web"] > odds["news"])
    return _or_else(run, found) if found and general < _LIKELY else found


async def _if_allowed(run: Run, text: str, *, is_an_order: bool) -> Answer | None:
    """The user may not have wanted a search, so one that cannot be made does not end the turn."""
    try:
        return await research.research(run, text, is_an_order=is_an_order)
    except (DeniedError, ToolError) as error:
        run.notify(f"This was not looked up on the web, so the answer may be out of date. {error}")
        run.executor.outcomes.clear()
        return None


def _or_else(run: Run, answer: Answer) -> Answer | None:
    if grounding.found_nothing(answer):
        run.notify(f"On the web,{answer.text.removeprefix(grounding.NOT_FOUND)}")
        return None
    return answer


def _follows_the_web(run: Run) -> bool:
    return any(e.call.name in WEB_TOOLS and e.status == "done" for e in run.log.evidence[-1:])


async def _is_in_the_project(run: Run, url: str) -> bool:
    """Then the request is about the code that holds it, as with the address of an API."""
    found = await asyncio.to_thread(search, run.executor.context.workspace, re.escape(url[:400]))
    return any(not is_prose(name) for name in found.counts)


async def _at(run: Run, text: str, urls: list[str], chosen: Intent) -> Answer:
    if chosen == "summarize" or text.strip() == urls[0]:
        page = await research.called(run, Page, "fetch_url", "url", urls[0])
        return Answer(await read.summary_of(run, page), (page.path,))
    if _REPOSITORY.fullmatch(urls[0]):
        return await _in_repository(run, without_urls(text), urls[0])
    return await research.research(run, text)


async def _in_repository(run: Run, question: str, url: str) -> Answer:
    found = await research.called(run, Found, "inspect_repo", "query", question, url=url)
    if not found.passages:
        return grounding.not_found(f"nothing in {url} matches.")
    sized = zip(found.passages, _SNIPPET_CHARS * evidence.room(run), strict=False)
    snippets = [evidence.from_passage(passage, question, chars) for passage, chars in sized]
    answer = await grounding.short_answer(run, question, snippets)
    answer = answer or grounding.closest(question, snippets)
    return Answer(answer.text, tuple(f"{source} in {url}" for source in answer.sources))
