"""Having the model answer from evidence, and holding its answer to that evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.evidence import Line, Snippet
from stilts.agent.run import Answer, Run
from stilts.knowledge.terms import match, terms

NOT_FOUND = "Not found:"
UNSURE = "I am not sure."
CLOSEST = f"{UNSURE} This comes closest:"

_ANSWER = Question(
    "Answer the question from the excerpts, in one short sentence. Copy names and numbers exactly.",
    [
        (
            "# shop/mail.py\ndef queue_mail(to):\n# shop/cart.py\ndef drop_stale(carts):\n"
            '"""Forget carts that nobody has touched for a week."""\n\n'
            "Question: What clears out abandoned carts?",
            "`drop_stale` in shop/cart.py.",
        ),
        (
            "# game/board.js\nfunction deal(players, hand = 7, jokers = 2) {\n\n"
            "Question: how many cards does each player get normally?",
            "7, the default of `hand`.",
        ),
    ],
)
_ANSWER_TOKENS = 80
_SHOWN_RIVALS = 2
_LIKELY = 0.6
_WORTH_NAMING = 0.07


@dataclass(frozen=True)
class Support:
    snippet: Snippet
    line: Line

    @property
    def citation(self) -> str:
        return self.snippet.cite(self.line)

    def quote(self) -> str:
        return f"{self.citation}: {self.line.text}"


def not_found(why: str) -> Answer:
    return Answer(f"{NOT_FOUND} {why}")


def found_nothing(answer: Answer | None) -> bool:
    return answer is None or answer.text.startswith(NOT_FOUND)


def is_confident(answer: Answer | None) -> bool:
    return answer is not None and not answer.text.startswith((NOT_FOUND, UNSURE))


def posed(question: str, snippets: Sequence[Snippet]) -> str:
    return "\n".join(snippet.show() for snippet in snippets) + f"\n\nQuestion: {question}"


async def short_answer(
    run: Run, question: str, snippets: Sequence[Snippet], tries: int = 2
) -> Answer | None:
    """A sentence and the line that bears it out. None if the model says what no line does."""

    def holds(text: str) -> bool:
        return not run.settings.uses("grounding") or (
            not unsupported(text, question, snippets) and bool(support(text, question, snippets))
        )

    asked = _ANSWER.about(posed(question, snippets))
    text = await extract(
        run, asked, holds, max_tokens=_ANSWER_TOKENS, stop=("\n\n", "\n#"), tries=tries
    )
    if text is None:
        return None
    if not (found := support(text, question, snippets)):
        return Answer(text)
    others = {snippet.path for snippet in snippets} - {found.snippet.path}
    if found.snippet.path not in text:
        for path in others:
            text = text.replace(path, found.snippet.path)
    return Answer(f"{text}\n{found.quote()}", (found.citation,))


def with_rivals(options: Sequence[tuple[str, str, str, float]]) -> Answer | None:
    """From each option's name, description, citation and odds. Close rivals are named too."""
    if not options:
        return None
    (name, about, citation, odds), *others = options
    rivals = [option for option in others[:_SHOWN_RIVALS] if option[3] >= _WORTH_NAMING]
    text = f"{UNSURE * (odds < _LIKELY)} {name}. {about}".strip()
    if rivals:
        text += f"\nLess likely: {'; '.join(rival[0] for rival in rivals)}."
    return Answer(text, tuple(dict.fromkeys([citation, *(rival[2] for rival in rivals)])))


def closest(question: str, snippets: Sequence[Snippet]) -> Answer:
    """What to show when the model could not answer from the evidence."""
    if not (best := next((snippet for snippet in snippets if snippet.lines), None)):
        return not_found("there is no text there to answer from.")
    found = Support(best, max(best.lines, key=lambda line: match(question, line.text)))
    return Answer(f"{CLOSEST}\n{found.quote()}", (found.citation,))


def unsupported(answer: str, question: str, snippets: Sequence[Snippet]) -> list[str]:
    """The names, numbers and quotations that neither the evidence nor the question holds."""
    seen = posed(question, snippets) + " ".join(snippet.symbol for snippet in snippets)
    numbers, lowered = set(literals.numbers(seen)), seen.lower()
    words = [
        word
        for claim in (
            *literals.code_names(answer),
            *literals.quotations(answer),
            *literals.proper_names(answer),
        )
        for name in literals.names(claim)
        for word in name.split(".")
    ]
    return [
        *(word for word in words if word.lower() not in lowered),
        *(number for number in literals.numbers(answer) if number not in numbers),
    ]


def support(answer: str, question: str, snippets: Sequence[Snippet]) -> Support | None:
    """The line that holds the most of what the answer adds to the question."""
    exact = _exact_parts(answer) - _exact_parts(question)
    loose = set(terms(answer)) - set(terms(question))

    def weight(found: Support) -> tuple[float, float]:
        text = found.line.text
        held = len(exact & {*literals.numbers(text), *text_words(text)})
        named = found.snippet.path in answer and found.snippet.path not in question
        shared = len(loose & set(terms(text))) / max(len(loose), 1)
        return held + shared / 2 + named / 2, match(question, f"{found.snippet.symbol} {text}")

    def text_words(text: str) -> list[str]:
        return [word for name in literals.names(text) for word in name.split(".")]

    lines = [Support(snippet, line) for snippet in snippets for line in snippet.lines]
    best = max(lines, key=lambda found: sum(weight(found)) * bool(weight(found)[0]), default=None)
    return best if best and weight(best)[0] else None


def _exact_parts(text: str) -> set[str]:
    for path in literals.path_like(text):
        text = text.replace(path, " ") if "/" in path else text
    names = [word for name in literals.code_names(text) for word in name.split(".")]
    return {*names, *literals.numbers(text)}
