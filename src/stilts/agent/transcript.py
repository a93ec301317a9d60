"""The log as front ends see it, in Ollama's message shape."""

from collections.abc import Iterable
from typing import Any

from stilts.agent.executor import Toolbox
from stilts.agent.loop import fixed_tools
from stilts.agent.turn import Options
from stilts.core.events import Inspected, wire_calls
from stilts.core.messages import Message
from stilts.store.log import Log


def wire_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    return [_wire_message(message) for message in messages if message.role != "system"]


def inspection(log: Log, options: Options, toolbox: Toolbox, window: int) -> Inspected:
    every = [tool.spec for tool in toolbox.tools] if options.tools else []
    specs = fixed_tools(every, options.settings, window)
    functions = [
        {"name": s.name, "description": s.description, "parameters": s.parameters} for s in specs
    ]
    return Inspected(
        system=options.system_prompt(log),
        tools=[{"type": "function", "function": function} for function in functions],
        messages=wire_messages(log.messages),
    )


def _wire_message(message: Message) -> dict[str, Any]:
    optional = {
        "thinking": message.thinking,
        "tool_calls": [call.model_dump() for call in wire_calls(*message.calls)],
        "tool_call_id": message.call_id,
        "from_harness": message.from_harness,
    }
    present = {key: value for key, value in optional.items() if value}
    return {"role": message.role, "content": message.text, **present}
