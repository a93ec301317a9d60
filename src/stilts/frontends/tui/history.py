"""Going back through what was typed before, without losing the draft."""


class History:
    def __init__(self) -> None:
        self.entries: list[str] = []
        """Oldest first."""
        self.back = 0
        """How many entries ago the one in view is. The draft is 0."""
        self._draft = ""

    def load(self, stored: list[str]) -> None:
        self.entries = [*(entry for entry in stored if entry not in self.entries), *self.entries]

    def add(self, text: str) -> None:
        self.entries = [*(entry for entry in self.entries if entry != text), text]
        self.back = 0

    def step(self, older: bool, current: str) -> str | None:
        """None at either end."""
        back = self.back + (1 if older else -1)
        if not 0 <= back <= len(self.entries):
            return None
        if not self.back:
            self._draft = current
        self.back = back
        return self.entries[-back] if back else self._draft
