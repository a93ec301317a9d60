"""Questions for the web: plan, search, read, take notes, look again, and cite."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from stilts.agent.narrow import Question, write
from stilts.agent.playbooks.steps import grounding, literals, notes, parts
from stilts.agent.playbooks.steps.checks import DeniedError
from stilts.agent.playbooks.steps.notes import Note
from stilts.agent.run import Answer, Run
from stilts.core.errors import ToolError
from stilts.knowledge.terms import match
from stilts.knowledge.web.found import Page, Results, urls_in, without_urls
from stilts.knowledge.web.gathering import Finding, Gathering
from stilts.knowledge.web.packs import Citation, Pack
from stilts.tools.web import CONSENT

Details = TypeVar("Details")

DISAGREEMENT = "The sources disagree."

_PLAN = Question(
    "Write the question to look up for each message. Only if it asks two things, write two.",
    [
        (message, f"Look up: {questions}")
        for message, questions in (
            ("Google how tall Ben Nevis is, please", "How tall is Ben Nevis?"),
            (
                "Which flag makes rsync keep file owners?",
                "Which flag makes rsync keep file owners?",
            ),
            (
                "when did Rust 1.0 and Go 1.0 come out",
                "When did Rust 1.0 come out? When did Go 1.0 come out?",
            ),
            (
                "Our nginx drops uploads. Check online what client_max_body_size defaults to.",
                "What does nginx client_max_body_size default to?",
            ),
        )
    ],
    opening="Look up:",
)
_MESSAGE_CHARS = 600
_MOST_PARTS = 3
_MOST_URLS = 4
_FAITHFUL = 0.7
_ENOUGH_COVERAGE, _GOOD_COVERAGE = 0.35, 0.55
_EVERY_WORD = 0.9
_NEARLY_AS_GOOD = 0.7
_MOST_GAPS = 3


async def research(run: Run, text: str, *, is_an_order: bool = False) -> Answer:
    pack = await investigate(run, text, is_an_order=is_an_order)
    return Answer(report(pack), tuple(dict.fromkeys(each.link for each in pack.citations)))


async def investigate(run: Run, text: str, *, is_an_order: bool = False) -> Pack:
    """From the pages that the request names, or else from a search.

    `is_an_order` says that the request speaks of searching, which a query must not.
    """
    gathering = Gathering(
        partial(called, run, Results, "web_search", "query"),
        partial(called, run, Page, "fetch_url", "url"),
        partial(run.executor.toolbox.gate.has_consent, CONSENT),
    )
    urls = urls_in(text)[:_MOST_URLS]
    await gathering.read(*urls)
    citations: list[Citation] = []
    statements = []
    asked = without_urls(text)[:_MESSAGE_CHARS]
    is_plain = not (is_an_order or ": " in asked or parts.clauses(asked)[1:])
    questions = [asked] if is_plain else await _plan(run, asked)
    for question in questions:
        found = await _settle(run, gathering, question, may_search=not urls)
        rival = await _second_opinion(run, gathering, question, found[0]) if found else None
        statements.append(_stated(question, found, rival, citations) if found else "")
    if gathering.gaps and not gathering.pages:
        raise ToolError(" ".join(["No page could be read.", *gathering.gaps[:_MOST_GAPS]]))
    if not citations:
        return Pack.of(text, gathering, [], _nothing(gathering))
    lines = [
        s or f"No source answers this: {q}" for q, s in zip(questions, statements, strict=True)
    ]
    return Pack.of(text, gathering, citations, "\n".join(lines))


def report(pack: Pack) -> str:
    quotes = [f'[{n}] "{each.quote}" {each.link}' for n, each in enumerate(pack.citations, 1)]
    gaps = [f"Not read: {gap}" for gap in pack.gaps[:_MOST_GAPS]]
    gaps += [f"And {len(pack.gaps) - len(gaps)} more."] * (len(pack.gaps) > len(gaps))
    return "\n\n".join(filter(None, (pack.answer, "\n".join(quotes), "\n".join(gaps))))


async def called(
    run: Run, kind: type[Details], tool: str, name: str, value: str, **more: str
) -> Details:
    outcome = await run.call(tool, **{name: value}, **more)
    if outcome.status == "denied":
        raise DeniedError(outcome.result.text)
    if not isinstance(outcome.result.details, kind):
        raise ToolError(outcome.result.text)
    return outcome.result.details


async def _plan(run: Run, text: str) -> list[str]:
    """The request as plain questions, unless the model loses or invents something."""
    written = await write(run, _PLAN.about(text), max_tokens=80, stop=("\n",)) or ""
    questions = [f"{part.strip()}?" for part in written.split("?") if part.strip(" .")]
    exact = [*literals.code_names(text), *literals.numbers(text)]
    is_whole = all(notes.holds(written, value) for value in exact)
    names = [*literals.code_names(written), *literals.proper_names(written)]
    invents = literals.invents_figures(written, text) or not all(
        notes.holds(text, n) for n in names
    )
    is_faithful = match(written, text) >= _FAITHFUL and not invents
    return list(dict.fromkeys(questions))[:_MOST_PARTS] if is_whole and is_faithful else [text]


async def _settle(run: Run, gathering: Gathering, question: str, may_search: bool) -> list[Note]:
    """Search again for what the best passage lacks. If it gives no answer, try those after it."""
    if may_search:
        await gathering.look_up(question)
        await gathering.look_up(gathering.query_for_missing(question))
    findings = _candidates(gathering, question, may_search)
    if (found := await notes.take(run, question, findings)) or run.out_of_time:
        return found
    return await notes.take(run, question, findings[1:])


def _candidates(gathering: Gathering, question: str, was_searched: bool) -> list[Finding]:
    """A page that the user names needs no proof that it is about their question."""
    findings = gathering.findings(question)
    if not was_searched:
        return findings or gathering.openings()
    # A word that no page has may well be the question's subject.
    enough = _ENOUGH_COVERAGE if gathering.coverage(question) >= _EVERY_WORD else _GOOD_COVERAGE
    return [f for f in findings if f.coverage >= enough and notes.is_about(f, question)]


async def _second_opinion(run: Run, gathering: Gathering, question: str, note: Note) -> Note | None:
    """What the best passage of another site says, if it fits the question nearly as well."""
    enough = note.finding.coverage * _NEARLY_AS_GOOD
    others = [
        finding
        for finding in _candidates(gathering, question, True)
        if finding.page.site != note.finding.page.site and finding.coverage >= enough
    ]
    if not others or run.out_of_time:
        return None
    return next(iter(await notes.take(run, question, others[:1])), None)


def _stated(
    question: str, found: Sequence[Note], rival: Note | None, citations: list[Citation]
) -> str:
    def number(note: Note) -> str:
        if (citation := Citation.of(note.finding, note.quote)) not in citations:
            citations.append(citation)
        return f"[{citations.index(citation) + 1}]"

    sentences = [f"{note.claim} {number(note)}" for note in found]
    if not rival:
        return " ".join(sentences)
    if _contradict(question, found[0], rival):
        ours, theirs = found[0].finding.page.site, rival.finding.page.site
        other = f"{rival.claim} {number(rival)}"
        return f"{DISAGREEMENT}\n- {ours}: {' '.join(sentences)}\n- {theirs}: {other}"
    if agreeing := notes.bears_out(rival.finding, found[0].claim, question):
        sentences[0] += number(agreeing)
    else:
        sentences.append(f"Another source says: {rival.claim} {number(rival)}")
    return " ".join(sentences)


def _contradict(question: str, one: Note, other: Note) -> bool:
    """Each gives a figure or a name that the other's quotation lacks."""
    return all(
        any(not notes.holds(theirs.quote, value) for value in notes.values(ours.claim, question))
        for ours, theirs in ((one, other), (other, one))
    )


def _nothing(gathering: Gathering) -> str:
    searched = " or ".join(f'"{query}"' for query in gathering.queries)
    if not (count := len(gathering.pages)):
        return f"{grounding.NOT_FOUND} the search has no results for {searched}."
    read = f"the {count} pages" if count > 1 else "the page"
    return f"{grounding.NOT_FOUND} nothing in {read} read answers this." + (
        f" Searched for {searched}." * bool(searched)
    )
