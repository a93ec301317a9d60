import asyncio

import pytest

from stilts.core.commands import Approval
from stilts.core.errors import UsageError
from stilts.core.events import ApprovalRequested
from stilts.core.messages import ToolCall
from stilts.safety.approvals import Approvals


@pytest.fixture
def events():
    return []


@pytest.fixture
def approvals(events):
    return Approvals(events.append)


async def asking(approvals, tool="run_shell"):
    """A request that has been made, and is waiting if it has to."""
    task = asyncio.create_task(approvals.ask(ToolCall(name=tool, arguments={}), "why", "what"))
    await asyncio.sleep(0)
    return task


@pytest.mark.parametrize(("allow", "verdict"), [(True, "approved"), (False, "denied")])
async def test_a_call_waits_for_its_answer(approvals, events, allow, verdict):
    task = await asking(approvals)
    (request,) = events
    assert (request.reason, request.preview, task.done()) == ("why", "what", False)
    approvals.answer(Approval(approval_id=request.approval_id, allow=allow))
    assert (await task).allow is allow
    assert (events[-1].approval_id, events[-1].content) == (request.approval_id, verdict)


@pytest.mark.parametrize(
    ("allow", "scope", "next_tool", "asks_again"),
    [
        (True, "session", "run_shell", False),
        (True, "session", "run_python", True),
        (True, "once", "run_shell", True),
        (False, "session", "run_shell", True),
    ],
)
async def test_only_a_yes_for_the_session_stands(
    approvals, events, allow, scope, next_tool, asks_again
):
    first = await asking(approvals)
    approvals.answer(Approval(approval_id=events[0].approval_id, allow=allow, scope=scope))
    await first
    second = await asking(approvals, next_tool)
    assert isinstance(events[-1], ApprovalRequested) is asks_again
    assert second.done() is not asks_again
    second.cancel()


async def test_a_cancelled_request_expires_and_takes_no_answer(approvals, events):
    task = await asking(approvals)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert events[-1].content == "expired"
    with pytest.raises(UsageError, match="No call is waiting"):
        approvals.answer(Approval(approval_id=events[0].approval_id, allow=True))


async def test_the_first_answer_wins(approvals, events):
    task = await asking(approvals)
    approvals.answer(Approval(approval_id=events[0].approval_id, allow=False))
    with pytest.raises(UsageError):
        approvals.answer(Approval(approval_id=events[0].approval_id, allow=True))
    assert not (await task).allow
