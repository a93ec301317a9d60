"""The web in the free loop: searching first when told always to, and noticing an unread link."""

from stilts.agent.executor import Outcome
from stilts.agent.run import Run
from stilts.knowledge.web.found import urls_in
from stilts.knowledge.web.gathering import QUERY_CHARS
from stilts.tools.web import WEB_TOOLS, is_open


async def search_first(run: Run) -> list[Outcome]:
    toolbox, text = run.executor.toolbox, run.prompt.text
    if toolbox.context.web.mode != "always" or not is_open(toolbox.context, toolbox.tools):
        return []
    if urls := urls_in(text):
        return [await run.call("fetch_url", url=urls[0])]
    return [await run.call("web_search", query=text[:QUERY_CHARS])] if text.strip() else []


def unseen_link(run: Run, answer: str, seen: str) -> str | None:
    """In a turn that used the web, a link reads as a source, so it must come from a result."""
    if not any(outcome.call.name in WEB_TOOLS for outcome in run.executor.outcomes):
        return None
    return next((url for url in urls_in(answer) if url.partition("#")[0] not in seen), None)
