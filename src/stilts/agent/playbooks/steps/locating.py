"""Picking the definition or the file that a question describes."""

from collections.abc import Sequence

from stilts.agent.narrow import Question, choose, combined
from stilts.agent.playbooks.steps.literals import has_word
from stilts.agent.playbooks.steps.source import CALLABLE
from stilts.agent.run import Run
from stilts.knowledge.index import Passage, Symbol
from stilts.knowledge.standing import is_test

_WHICH = Question(
    "Pick the one that the question asks for.",
    [
        (
            "queue_mail: Put a message in the outbox.\nCart.total: Add up the prices.\n"
            "drop_stale: Forget carts that nobody has touched for a week.\n"
            "Question: What clears out abandoned carts?",
            "Answer: drop_stale",
        ),
        (
            "Deck.shuffle: Put the cards in random order.\ndeal: Give each player a hand.\n"
            "Question: where are the cards mixed up",
            "Answer: Deck.shuffle",
        ),
    ],
    opening="Answer:",
)
_RIVALS = 6
_OTHER_KIND = 0.6
_ABOUT_CHARS = 110
_NAMES_OF_A_FILE = 4


def outside_tests(question: str, found: Sequence[Passage]) -> Sequence[Passage]:
    """Tests repeat a project's words with made-up values, so they count only when asked about."""
    if "test" in question.lower():
        return found
    return [
        passage
        for passage in found
        if not is_test(passage.path) or (passage.symbol and has_word(question, passage.symbol))
    ] or found


async def definitions(
    run: Run, question: str, found: Sequence[Passage], *, wants_class: bool = False
) -> dict[Symbol, float]:
    """The odds of the functions and classes among the passages, likeliest first."""
    index = run.executor.context.index
    priors: dict[str, tuple[Symbol, float]] = {}
    for passage in outside_tests(question, found):
        name = passage.symbol.removesuffix(".__init__").removesuffix(".constructor")
        symbols = {symbol.qualified: symbol for symbol in index.symbols(passage.path)}
        if wants_class and name in symbols and symbols[name].kind == "method":
            name = name.rpartition(".")[0]
        if (symbol := symbols.get(name)) and symbol.kind in (*CALLABLE, "class"):
            fits = symbol.kind == "class" or not wants_class
            priors.setdefault(name, (symbol, passage.score * (1 if fits else _OTHER_KIND)))
    # A long name draws a small model's choice, so a class is named only where it must be.
    labelled = {
        symbol.name if [s.name for s, _ in priors.values()].count(symbol.name) == 1 else name: (
            symbol,
            score,
        )
        for name, (symbol, score) in priors.items()
    }
    about = {label: symbol.summary or symbol.signature for label, (symbol, _) in labelled.items()}
    odds = await odds_among(run, question, about)
    return combined({labelled[n][0]: (labelled[n][1], chance) for n, chance in odds.items()})


async def files(run: Run, question: str, found: Sequence[Passage]) -> dict[str, float]:
    by_file: dict[str, list[Passage]] = {}
    for passage in outside_tests(question, found):
        by_file.setdefault(passage.path, []).append(passage)
    about = {
        path: ", ".join(list(dict.fromkeys(p.symbol or p.summary for p in held))[:_NAMES_OF_A_FILE])
        for path, held in by_file.items()
    }
    odds = await odds_among(run, question, about)
    return combined({path: (by_file[path][0].score, chance) for path, chance in odds.items()})


async def odds_among(
    run: Run, question: str, about: dict[str, str], chars: int = _ABOUT_CHARS
) -> dict[str, float]:
    names = list(about)[: _RIVALS if run.settings.uses("rerank") else 1]
    listed = [f"{name}: {about[name][:chars]}" for name in names]
    asked = _WHICH.about("\n".join([*listed, f"Question: {question}"]))
    return await choose(run, asked, names) if names else {}
