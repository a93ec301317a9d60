"""Commands that attach files."""

import os
import shlex

from stilts.agent.attachments import keeping
from stilts.app.slash.command import Call, slash
from stilts.core.errors import ToolError
from stilts.tools.attached import current


@slash("/attach [FILE...]", alone=True, looking=[""])
async def attach(call: Call) -> str:
    """Attach files for the prompts that follow, or list those attached."""
    setup = call.session.setup
    names = await keeping.attach(setup, _paths(call)) if call.text else list(setup.log.attachments)
    lines = []
    for name in names:
        try:
            path = current(setup.toolbox.context, setup.log.attachments[name])
            lines.append(f"Attached {await keeping.cost(setup, path, name)}")
        except ToolError as error:
            lines.append(f"{name}: {error}")
    return "\n".join(lines) or "Nothing is attached. Use /attach FILE."


@slash("/detach NAME", alone=True)
async def detach(call: Call) -> str:
    """Take an attachment back. What the model was already shown of it stays."""
    keeping.detach(call.session.setup, name := call.text.strip("\"'"))
    return f"Detached {name}."


def _paths(call: Call) -> list[str]:
    """One path with spaces in it, or several as a shell or a dropped file quotes them."""
    root = call.session.setup.toolbox.context.workspace.root
    if os.path.lexists(root / os.path.expanduser(call.text)):  # noqa: PTH111
        return [call.text]
    try:
        return [word.strip('"') for word in shlex.split(call.text, posix=os.name != "nt")]
    except ValueError:
        return [call.text]
