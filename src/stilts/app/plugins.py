"""Loading plug-ins: the Python files in the home's folder, and the modules of packages."""

import inspect
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from stilts.app.home import home
from stilts.core.adapter import Adapter
from stilts.core.errors import StiltsError, UsageError, failure
from stilts.tools.extensions.plugins import PluginTool

if TYPE_CHECKING:
    from stilts.agent.playbooks.steps.task import Task
    from stilts.agent.run import Answer, Run

Steps = Callable[["Run", "Task"], Awaitable["Answer | None"]]


@dataclass(frozen=True)
class Playbook:
    name: str
    function: Steps


def playbook(function: Steps) -> Playbook:
    """Guided mode chooses it by its docstring."""
    name = function.__name__
    if not (inspect.iscoroutinefunction(function) and function.__doc__):
        raise UsageError(f"{name} must be an async function (run, task) with a docstring.")
    return Playbook(name, function)


@dataclass
class Plugins:
    tools: list[PluginTool] = field(default_factory=list)
    playbooks: dict[str, Steps] = field(default_factory=dict)
    adapters: dict[str, Adapter] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def take(self, loaded: object) -> None:
        """All that a module holds, or the one thing that an entry point names."""
        members = list(vars(loaded).values()) if isinstance(loaded, ModuleType) else [loaded]
        if not any(isinstance(each, PluginTool | Playbook | Adapter) for each in members):
            raise UsageError("It has no function under @tool, @playbook or @adapter.")
        for member in members:
            match member:
                case PluginTool() if member not in self.tools:
                    self.tools.append(member)
                case Playbook(name, function):
                    self.playbooks.setdefault(name, function)
                case Adapter(name):
                    self.adapters.setdefault(name, member)


def load_plugins() -> Plugins:
    """One that is broken costs a warning. Of two with one name, the earlier is used."""
    files = sorted((home() / "plugins").glob("[!._]*.py"))
    entries = sorted(entry_points(group="stilts.plugins"), key=lambda entry: entry.name)
    loaders: dict[str, Callable[[], object]] = {
        **{str(path): partial(_imported, path) for path in files},
        **{f"{entry.name} ({entry.value})": entry.load for entry in entries},
    }
    plugins = Plugins()
    for label, load in loaders.items():
        try:
            with redirect_stdout(sys.stderr):  # Stdout holds the answer, or events.
                plugins.take(load())
        except (Exception, SystemExit) as error:
            why = error if isinstance(error, StiltsError) else failure(error)
            plugins.warnings.append(f"Ignoring the plug-in {label}. {why}")
    return plugins


@cache
def _imported(path: Path) -> ModuleType:
    """Under a name of its own, so that a `json.py` hides nothing."""
    spec = spec_from_file_location(f"stilts_plugin_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
