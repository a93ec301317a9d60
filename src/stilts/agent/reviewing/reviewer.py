"""Which model reviews, and whether it may."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from stilts.agent.gate import Case
from stilts.core.errors import StiltsError
from stilts.core.events import WireReview
from stilts.core.model import Model
from stilts.models.probe import is_small


@dataclass(frozen=True)
class ModelReviewer:
    connect: Callable[[], Awaitable[Model]]
    is_named: bool
    """The user chose it for this job. Otherwise it reviews only once it has passed the exam."""
    home: Path
    seconds: float

    async def __call__(self, case: Case) -> WireReview | str:
        from stilts.agent.reviewing.exam import stored_marks
        from stilts.agent.reviewing.grading import review

        try:
            model = await self.connect()
        except StiltsError as error:
            return f"There is no reviewer. {error}"
        marks = stored_marks(self.home, model.name)
        if marks and not marks.passes:
            return str(marks)
        if not marks and (is_small(model) or not self.is_named):
            return f"To let a model review such calls, run `stilts models examine {model.name}`."
        return await review(model, case, self.seconds)
