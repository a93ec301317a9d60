"""How long the free loop may go on: its steps, its time, and its unusable replies."""

from dataclasses import dataclass

from stilts.agent.run import Run

MUST_ANSWER = "Make no more calls. Answer now with what you have, and say what is not done."


@dataclass
class Allowance:
    run: Run
    steps: int = 0
    nudges_in_a_row: int = 0
    is_stuck: bool = False
    limit: str = ""
    """The limit that was reached. Once there is one, the next reply must answer."""

    def take_nudge(self) -> bool:
        """Whether an unusable reply may be sent back."""
        self.nudges_in_a_row += 1
        return not self.limit and self.nudges_in_a_row <= self.run.settings.max_nudges

    def closing_notice(self) -> str:
        """What to tell the model if its next reply must be the last."""
        settings = self.run.settings
        if self.is_stuck:
            self.limit = "the model kept repeating a call"
        elif self.steps + 1 >= settings.max_steps:
            self.limit = f"the limit of {settings.max_steps} steps (agent.max_steps) was reached"
        elif self.run.out_of_time:
            self.limit = f"the limit of {settings.max_seconds:g} s (agent.max_seconds) was reached"
        else:
            return ""
        self.run.notify(f"Asking for a final answer: {self.limit}.")
        return MUST_ANSWER
