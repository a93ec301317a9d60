"""Gives a `MockServer` the slots of llama-server. Each word of a prompt is one token."""

import json
from itertools import count, takewhile

from tests.support.server import Plain, Stream, delta, ending, llama_props, refuse

BYTES_PER_TOKEN = 1024


class Slots:
    """Slot files go in `folder`. Without one, the server was started with no --slot-save-path."""

    def __init__(self, mock, folder=None, *, slots=2, window=8192):
        self.folder = folder
        self.rewinds = True
        self.reuses_restored = True
        self.empties_idle_slots = False
        self.template = lambda messages: " ".join(m["content"] for m in messages)
        self.actions = []
        self.props = llama_props(slots=slots, window=window, tools=True) | {"model_path": ""}
        self._tasks = count()
        self.restart()
        mock.default = self._chat
        mock.pages |= {
            "/props": Plain(self.props),
            "/slots": lambda request: Plain([*map(self._shown, range(slots))]),
            "/slots/0": self._act,
            "/slots/1": self._act,
            "/apply-template": lambda request: Plain({"prompt": self._render(request.body)}),
            "/tokenize": lambda request: Plain({"tokens": request.body["content"].split()}),
            "/completion": self._fill,
        }

    def restart(self):
        self.held, self._last_task = {0: [], 1: []}, {}

    def _shown(self, slot):
        if slot not in self._last_task:
            return {"id": slot}
        return {"id_task": self._last_task[slot], "n_prompt_tokens": len(self.held[slot])}

    def _render(self, body):
        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        options = map(str, body.get("chat_template_kwargs", {}).values())
        return " ".join([*options, *tools, self.template(body["messages"])])

    def _chat(self, body):
        return self._read(self._render(body).split(), body["id_slot"])

    def _fill(self, request):
        return self._read(request.body["prompt"], request.body["id_slot"])

    def _read(self, tokens, slot):
        pairs = zip(tokens, self.held[slot], strict=False)
        cached = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if not self.rewinds and cached < len(self.held[slot]):
            cached = 0
        if self.empties_idle_slots:
            self.held = {0: [], 1: []}
        self.held[slot], self._last_task[slot] = tokens, next(self._tasks)
        progress = {"total": len(tokens), "cache": cached, "processed": cached}
        timings = {"cache_n": cached, "prompt_n": len(tokens) - cached}
        return Stream(
            [{"prompt_progress": progress}, delta(content="Fine."), *ending(timings=timings)]
        )

    def _act(self, request):
        action, slot = request.query.removeprefix("action="), int(request.path[-1])
        self.actions.append(action)
        if not self.folder:
            return refuse(501, "This server does not support slots action")
        if action == "erase":
            erased, self.held[slot] = self.held[slot], []
            return Plain({"n_erased": len(erased)})
        path, tokens = self.folder / request.body["filename"], self.held[slot]
        try:
            if action == "save":
                size = path.write_text(json.dumps(tokens).ljust(len(tokens) * BYTES_PER_TOKEN))
                return Plain({"n_saved": len(tokens), "n_written": size})
            self.held[slot] = json.loads(path.read_text()) if self.reuses_restored else ["?"]
        except (OSError, ValueError):
            return refuse(500 if action == "save" else 400, f"Unable to {action} slot")
        return Plain({"n_restored": len(self.held[slot])})
