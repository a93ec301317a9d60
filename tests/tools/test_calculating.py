from datetime import UTC, datetime

import pytest

from stilts.core.errors import ToolError
from stilts.tools.calculating import calculate, get_datetime
from tests.support.context import call, tool_context


@pytest.fixture
def context(tmp_path):
    return tool_context(tmp_path)


@pytest.mark.parametrize(
    ("expression", "text"),
    [("2^10", "2**10 = 1024"), ("1/3", "1/3 = 0.333333333333333 (rounded)"), (7, "7 = 7")],
)
async def test_the_expression_is_shown_as_it_was_understood(context, expression, text):
    assert (await call(calculate, context, expression=expression)).text == text


@pytest.mark.parametrize(
    ("zone", "offset"),
    [("Asia/Tokyo", "+09:00"), ("tokyo", "+09:00"), ("UTC", "+00:00"), ("GMT -3:30", "-03:30")],
)
async def test_a_zone_is_found_by_name_city_or_offset(context, zone, offset):
    assert (await call(get_datetime, context, timezone=zone)).details.iso.endswith(offset)


async def test_the_default_is_the_present_moment(context):
    before = datetime.now(UTC).replace(microsecond=0)
    moment = datetime.fromisoformat((await call(get_datetime, context)).details.iso)
    assert before <= moment <= datetime.now(UTC)


async def test_an_unknown_zone_is_refused(context):
    with pytest.raises(ToolError, match="Unknown time zone 'Atlantis'"):
        await call(get_datetime, context, timezone="Atlantis")
