"""Run a check, and print which lines of the project's functions each test reached.

The project's interpreter runs this text, so it keeps to what Python 3.8 understands.
"""

from __future__ import annotations

import collections
import contextlib
import io
import json
import os
import runpy
import sys
from pathlib import Path
from types import FrameType
from typing import Any

MARK = "lines reached: "
MOST_LINES = 400


class Tracer:
    def __init__(self) -> None:
        self.root = str(Path.cwd()) + os.sep
        self.reached: dict[tuple[str, int], None] = {}
        self.failing: list[dict[tuple[str, int], None]] = []
        self.passing: list[dict[tuple[str, int], None]] = []
        self.test: FrameType | None = None
        self.raised = False

    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        code = frame.f_code
        path = os.path.abspath(code.co_filename)  # noqa: PTH100 - runs for every call
        is_ours = path.startswith(self.root) and "site-packages" not in path and "<" not in path
        if not is_ours or code.co_name == "<module>" or self._is_importing(frame):
            return None
        if code.co_name.startswith("test") and self.test is None:
            self.test, self.reached = frame, {}
            return self.in_test
        name = path[len(self.root) :].replace(os.sep, "/")

        def on_line(frame: FrameType, event: str, _argument: object) -> Any:
            if event == "line":
                self.reached[name, frame.f_lineno] = None
            return on_line

        return on_line

    def in_test(self, _frame: FrameType, event: str, _argument: object) -> Any:
        if event == "return":
            (self.failing if self.raised else self.passing).append(self.reached)
            self.test, self.reached = None, {}
        self.raised = event == "exception"
        return self.in_test

    def suspicion(self) -> list[tuple[str, int, float]]:
        """Ochiai's measure: high for a line that failing tests reach and passing ones do not."""
        failing = self.failing or [self.reached]
        failed = collections.Counter(line for lines in failing for line in lines)
        passed = collections.Counter(line for lines in self.passing for line in lines)
        scores = [
            (*line, round(count / (len(failing) * (count + passed[line])) ** 0.5, 2))
            for line, count in failed.items()
        ]
        return sorted(scores, key=lambda entry: -entry[2])[:MOST_LINES]

    @staticmethod
    def _is_importing(frame: FrameType) -> bool:
        outer: FrameType | None = frame
        while outer and not outer.f_code.co_filename.startswith("<frozen importlib"):
            outer = outer.f_back
        return outer is not None


def trace(arguments: list[str], code: str) -> None:
    """`arguments` are those that would follow `python`. With none, `code` is run."""
    tracer = Tracer()
    quiet = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        sys.settrace(tracer.on_call)
        with contextlib.suppress(BaseException):
            if not arguments:
                exec(code, {})
            elif arguments[0] == "-m":
                sys.argv = arguments[1:]
                runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
            else:
                sys.argv = arguments
                sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
                runpy.run_path(arguments[0], run_name="__main__")
        sys.settrace(None)
    print(MARK + json.dumps(tracer.suspicion(), separators=(",", ":")))
