"""How well guided mode picks one of 20 added tools, and fills in its arguments.

    uv run python bench/extensions.py [--model REF] [--set held_out]

The baseline takes the tool that shares the most words with the request. No tool is run.
It also counts, with the model's own tokenizer, what 100 MCP tools add to the first request.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from overhead import model_file

from stilts.agent.playbooks.steps import calling
from stilts.agent.run import Run
from stilts.app.home import home
from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.errors import ToolError
from stilts.core.messages import Message
from stilts.core.tool import Effect
from stilts.knowledge.terms import rank
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings
from stilts.tools.extensions.source import DescribedTool, Description

CASES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
SERVER = Path(__file__).parents[1] / "tests" / "support" / "mcp_server.py"


def tool_of(name: str, about: str, fields: dict[str, str]) -> DescribedTool:
    properties = {
        field.removesuffix("?"): {"enum": kind.split("|")} if "|" in kind else {"type": kind}
        for field, kind in fields.items()
    }
    schema = {"properties": properties, "required": [f for f in fields if not f.endswith("?")]}
    described = Description(description=about, parameters=schema)
    return DescribedTool(print, Effect.READ, called=name, described=described)


def folded(arguments: dict[str, Any]) -> dict[str, Any]:
    return {k: v.lower() if isinstance(v, str) else v for k, v in arguments.items()}


async def score(run: Run, cases: list[list[Any]]) -> None:
    tools = {name: tool_of(name, *written) for name, written in CASES["tools"].items()}
    offers = {name: tool.spec.description for name, tool in tools.items()}
    picked, by_words, filled = [], [], 0
    for text, *call in cases:
        wanted = call[0] if call else None
        chosen, arguments = await calling.pick(run, text, offers), None
        best = rank(text, [f"{name} {about}" for name, about in offers.items()])
        picked.append((wanted, chosen))
        by_words.append((wanted, list(offers)[best[0][0]] if best else None))
        if wanted and chosen == wanted:
            try:
                arguments = await calling.arguments_for(run, text, tools[wanted])
                filled += folded(arguments) == folded(call[1])
            except ToolError as error:
                print(error)
        print(f"  {text} -> {chosen} {arguments or ''}", flush=True)
    for label, pairs in (("Guided", picked), ("Shared words", by_words)):
        meant = [chosen == wanted for wanted, chosen in pairs if wanted]
        others = [chosen is None for wanted, chosen in pairs if not wanted]
        print(
            f"{label}: right tool {sum(meant)} of {len(meant)};"
            f" other requests left alone {sum(others)} of {len(others)}"
        )
    print(f"Guided: right tool and arguments {filled} of {len(meant)}")


async def first_request(folder: Path, model: str) -> tuple[int | None, int]:
    """Its tokens, and how many tools can be reached."""
    async with open_session(Launch(folder), lambda event: None, model=model) as session:
        opened, catalog = await session.model(), session.setup.toolbox.catalog
        await catalog.discover(print)
        fixed = session.setup.request(fixed_only=True)
        request = replace(fixed, messages=[*fixed.messages, Message.user("Hello.")])
        return await opened.count(request), len(catalog.tools)


async def measure(folder: Path, model: str, cases: list[list[Any]]) -> None:
    try:
        async with open_session(Launch(folder), lambda event: None, model=model) as session:
            opened, setup = await session.model(), session.setup
            await score(setup.start(Prompt(), opened, setup.executor("")), cases)
        usual = await first_request(folder, model)
        entry = {"command": sys.executable, "args": [str(SERVER), "--tools", "95"]}
        (home() / "mcp.json").write_text(json.dumps({"mcpServers": {"depot": entry}}))
        for tokens, tools in (usual, await first_request(folder, model)):
            print(f"First request with {tools} tools in reach: {tokens} tokens")
    finally:
        await EmbeddedServer(home(), RuntimeSettings()).stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--set", choices=list(CASES["sets"]), default="held_out")
    options = parser.parse_args()
    model = asyncio.run(model_file(options.model))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["STILTS_HOME"] = str(Path(scratch, "home"))
        os.environ["STILTS_EXTENSIONS_SKILL_FOLDERS"] = scratch
        (folder := Path(scratch, "project")).mkdir()
        asyncio.run(measure(folder, str(model), CASES["sets"][options.set]))


if __name__ == "__main__":
    main()
