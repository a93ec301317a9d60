import json
from contextlib import suppress
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from stilts.core.errors import ToolError
from stilts.tools.arguments import Arguments
from stilts.tools.builtin import TOOLS


class Step(BaseModel):
    action: Literal["add", "drop"]
    amount: int = 1


def sample(
    context,
    text: Annotated[str, Field(description="any words", max_length=9000)],
    count: int = 0,
    ratio: float | None = None,
    deep: bool = False,
    steps: list[Step] | None = None,
):
    pass


ARGUMENTS = Arguments(sample)


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ({"count": "3"}, {"count": 3}),
        ({"count": 3.0}, {"count": 3}),
        ({"ratio": " 0.5"}, {"ratio": 0.5}),
        ({"deep": "True"}, {"deep": True}),
        ({"deep": "false"}, {"deep": False}),
        ({"text": 404}, {"text": "404"}),
        ({"text": True}, {"text": "true"}),
        ({"text": {"a": ["é"]}}, {"text": '{\n  "a": [\n    "é"\n  ]\n}'}),
        ({"text": '["left", "alone"]'}, {"text": '["left", "alone"]'}),
        ({"count": None, "ratio": "", "stray": 1}, {}),
        ({"count": "null", "ratio": "None"}, {}),
        ({"text": "None"}, {"text": "None"}),
        (
            {"steps": '[{"action":\n"add", "amount": "2"}]'},
            {"steps": [Step(action="add", amount=2)]},
        ),
        ({"steps": {"action": "drop", "why": "x"}}, {"steps": [Step(action="drop")]}),
        ({"steps": ['{"action": " Drop"}']}, {"steps": [Step(action="drop")]}),
    ],
)
def test_slips_of_type_are_mended_by_the_schema(sent, expected):
    assert ARGUMENTS.validate({"text": ""} | sent) == {"text": ""} | expected


@pytest.mark.parametrize(
    ("sent", "named"),
    [
        ({}, "text: field required"),
        ({"text": "", "count": "three"}, "count: "),
        ({"text": "", "count": 1.5}, "count: "),
        ({"text": ["one line", "another"]}, "text: "),
        ({"text": "", "steps": "[{"}, "steps: "),
        ({"text": "", "steps": [{"action": "fly"}]}, "steps.0.action: "),
        ({"text": "x" * 9001}, "text: "),
    ],
)
def test_what_cannot_be_mended_gets_a_short_correction(sent, named):
    with pytest.raises(ToolError) as caught:
        ARGUMENTS.validate(sent)
    assert named in str(caught.value)
    assert str(caught.value).endswith("Use sample(text, count?, ratio?, deep?, steps?).")
    assert len(str(caught.value)) < 200


def test_schemas_hold_nothing_that_costs_tokens_or_breaks_a_server():
    assert ARGUMENTS.schema["properties"]["text"] == {"type": "string", "description": "any words"}
    for schema in (ARGUMENTS.schema, *(tool.spec.parameters for tool in TOOLS)):
        for keyword in ("$ref", "$defs", "anyOf", "title", "maxLength"):
            assert f'"{keyword}"' not in json.dumps(schema)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("action"), inner),
    max_leaves=4,
)


@given(st.fixed_dictionaries({"text": VALUES}, optional={"count": VALUES, "steps": VALUES}))
def test_any_value_is_either_refused_or_given_its_declared_type(sent):
    with suppress(ToolError):
        valid = ARGUMENTS.validate(sent)
        assert isinstance(valid["text"], str)
        assert isinstance(valid.get("count", 0), int)
        assert all(isinstance(step, Step) for step in valid.get("steps", []))
