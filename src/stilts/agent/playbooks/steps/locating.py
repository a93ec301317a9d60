"""Picking the definition or the file that a question describes."""

from collections.abc import Sequence

from stilts.agent.narrow import Question, choose, combined
from stilts.agent.playbooks.steps.source import CALLABLE
from stilts.agent.run import Run
from stilts.knowledge.index import Passage, Symbol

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
_ABOUT_CHARS = 110
_NAMES_OF_A_FILE = 4


async def definitions(run: Run, question: str, found: Sequence[Passage]) -> dict[Symbol, float]:
    """The odds of the functions and classes among the passages, likeliest first."""
    index = run.executor.context.index
    priors: dict[str, tuple[Symbol, float]] = {}
    for passage in found:
        name = passage.symbol.removesuffix(".__init__").removesuffix(".constructor")
        for symbol in index.symbols(passage.path):
            if symbol.qualified == name and symbol.kind in (*CALLABLE, "class"):
                priors.setdefault(name, (symbol, passage.score))
    about = {name: symbol.summary or symbol.signature for name, (symbol, _) in priors.items()}
    odds = await _odds(run, question, about)
    return combined({priors[name][0]: (priors[name][1], chance) for name, chance in odds.items()})


async def files(run: Run, question: str, found: Sequence[Passage]) -> dict[str, float]:
    by_file: dict[str, list[Passage]] = {}
    for passage in found:
        by_file.setdefault(passage.path, []).append(passage)
    about = {
        path: ", ".join(list(dict.fromkeys(p.symbol or p.summary for p in held))[:_NAMES_OF_A_FILE])
        for path, held in by_file.items()
    }
    odds = await _odds(run, question, about)
    return combined({path: (by_file[path][0].score, chance) for path, chance in odds.items()})


async def _odds(run: Run, question: str, about: dict[str, str]) -> dict[str, float]:
    names = list(about)[: _RIVALS if run.settings.uses("rerank") else 1]
    listed = [f"{name}: {about[name][:_ABOUT_CHARS]}" for name in names]
    asked = _WHICH.about("\n".join([*listed, f"Question: {question}"]))
    return await choose(run, asked, names) if names else {}
