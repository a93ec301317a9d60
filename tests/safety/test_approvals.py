import asyncio

import pytest

from stilts.core.commands import Approval
from stilts.core.errors import UsageError
from stilts.core.events import ApprovalRequested
from stilts.safety.approvals import Approvals


@pytest.fixture
def events():
    return []


@pytest.fixture
def approvals(events):
    return Approvals(events.append)


async def asking(approvals):
    request = ApprovalRequested(approval_id="a1", tool_calls=[], reason="why", preview="what")
    task = asyncio.create_task(approvals.ask(request))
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
