"""Tools that change files. Each only plans: the changeset is applied once it is approved."""

from typing import Annotated, Literal

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.messages import Frozen
from stilts.core.tool import Effect
from stilts.tools.context import ToolContext
from stilts.tools.tool import tool
from stilts.workspace.changes import Changeset
from stilts.workspace.draft import Draft
from stilts.workspace.patch import apply_patch


class Change(Frozen):
    action: Literal["create", "replace", "append", "prepend"]
    path: str
    old: str = ""
    new: str


@tool(Effect.WRITE)
def write_file(context: ToolContext, path: str, content: str) -> Changeset:
    """Create a file, or replace all of it."""
    draft = Draft(context.workspace)
    draft.write(path, content)
    return draft.finish()


@tool(Effect.WRITE)
def edit_file(
    context: ToolContext,
    path: str,
    *,
    old: Annotated[str, Field(description="exact text, found once in the file")] = "",
    new: str,
    create: Annotated[bool, Field(description="make a new file")] = False,
) -> Changeset:
    """Replace old with new in a file."""
    draft = Draft(context.workspace)
    if create:
        draft.create(path, new)
    else:
        draft.replace(path, old, new)
    return draft.finish()


@tool(Effect.WRITE)
def batch_edit(context: ToolContext, changes: list[Change]) -> Changeset:
    """Make several changes in order, all or none."""
    if not changes:
        raise ToolError("`changes` is empty. Give at least one change.")
    draft = Draft(context.workspace)
    for number, change in enumerate(changes, 1):
        try:
            _add(draft, change)
        except ToolError as error:
            raise ToolError(f"Change {number} failed, so none was made. {error}") from None
    return draft.finish()


@tool(Effect.WRITE)
def apply_unified_patch(context: ToolContext, patch: str, allow_delete: bool = False) -> Changeset:
    """Apply a unified diff."""
    draft = Draft(context.workspace)
    apply_patch(draft, patch, allow_delete=allow_delete)
    return draft.finish()


@tool(Effect.WRITE)
def move_file(context: ToolContext, path: str, to: str) -> Changeset:
    """Move or rename a file."""
    draft = Draft(context.workspace)
    draft.move(path, to)
    return draft.finish()


@tool(Effect.WRITE)
def delete_file(context: ToolContext, path: str) -> Changeset:
    """Delete a file."""
    draft = Draft(context.workspace)
    draft.delete(path)
    return draft.finish()


def _add(draft: Draft, change: Change) -> None:
    match change.action:
        case "create":
            draft.create(change.path, change.new)
        case "replace":
            draft.replace(change.path, change.old, change.new)
        case "append":
            draft.append(change.path, change.new)
        case "prepend":
            draft.prepend(change.path, change.new)
