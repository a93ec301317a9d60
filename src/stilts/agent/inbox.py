"""What arrives while the model is at work, and waits for its next step."""

from collections import deque

_MOST_REPORTS = 10


class Inbox:
    """The user's words are kept apart from reports, which hold the output of commands."""

    def __init__(self) -> None:
        self.steering: list[str] = []
        self._reports: deque[str] = deque(maxlen=_MOST_REPORTS)

    def report(self, text: str) -> None:
        self._reports.append(text)

    def take_steering(self) -> str:
        taken, self.steering = self.steering, []
        return "\n".join(taken)

    def take_reports(self) -> str:
        taken = "\n".join(self._reports)
        self._reports.clear()
        return taken
