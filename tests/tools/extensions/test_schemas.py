import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.tools.extensions.schemas import SchemaArguments, simplified

STRING = {"type": "string"}
TYPES = ["string", "integer", "number", "boolean", "array", "object"]


def holding(field, **more):
    return {"type": "object", "properties": {"x": field}, **more}


def check_plain(schema):
    assert schema["type"] in TYPES
    assert set(schema) <= {"type", "description", "enum", "items", "properties", "required"}
    assert set(schema.get("required", ())) <= set(schema.get("properties", ()))
    assert ("items" in schema) == (schema["type"] == "array")
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        check_plain(part)


@pytest.mark.parametrize(
    ("field", "plain"),
    [
        ({"type": "string", "maxLength": 500_000, "pattern": "a+", "format": "uri"}, STRING),
        ({"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 1}]}, {"type": "integer"}),
        ({"type": ["string", "number", "null"]}, STRING | {"description": "(or number)"}),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, STRING | {"enum": ["a", "b"]}),
        ({"anyOf": [{"const": "a"}, STRING]}, STRING),
        ({"enum": [f"zone {n}" for n in range(500)]}, STRING),
        ({"$ref": "#/$defs/a~1b", "description": "d"}, {"type": "boolean", "description": "d"}),
        ({"type": "array", "maxItems": 9_999}, {"type": "array", "items": STRING}),
        ({"type": "object", "additionalProperties": STRING}, {"type": "object"}),
        (True, STRING),
    ],
)
def test_what_breaks_a_grammar_is_left_out(field, plain):
    schema = holding(field, **{"$defs": {"a/b": {"type": "boolean"}}})
    assert simplified(schema) == holding(plain)


def test_a_property_may_have_the_name_of_a_keyword():
    schema = {"properties": {"pattern": STRING, "type": STRING}, "required": ["pattern", "gone"]}
    assert simplified(schema) == schema | {"type": "object", "required": ["pattern"]}


def test_a_huge_or_endless_schema_comes_out_small():
    fields = {f"f{n}": {"$ref": "#", "description": "words " * 500} for n in range(400)}
    schema = {"properties": fields, "required": ["f399"], "allOf": [{"$ref": "#"}] * 5}
    check_plain(plain := simplified(schema))
    assert "f399" in plain["properties"] and len(json.dumps(plain)) < 15_000


KEYWORDS = "type properties items anyOf oneOf allOf enum const required $ref description pattern x"
LEAVES = st.sampled_from([*TYPES, "null", "#", "#/properties/x", "x", "(", 1, 1.5, True, None])
ANYTHING = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=4)
    ),
    max_leaves=20,
)


@given(ANYTHING, ANYTHING)
def test_any_schema_comes_out_plain_and_any_call_is_passed_or_refused(field, value):
    arguments = SchemaArguments("t", holding(field))
    check_plain(arguments.schema)
    try:
        assert set(arguments.validate({"x": value})) <= {"x"}
    except ToolError as error:
        assert str(error).startswith("Bad arguments")


@pytest.mark.parametrize(
    ("field", "written", "meant"),
    [
        ({"type": "integer"}, " 7", 7),
        ({"type": "boolean"}, "True", True),
        ({"enum": ["Asc"]}, "asc", "Asc"),
        ({"type": "array", "items": {"type": "number"}}, '["1.5"]', [1.5]),
        ({"type": ["string", "integer"]}, 7, 7),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "é", "é"),
        ({"type": "string", "pattern": "("}, "a", "a"),
        ({"type": "string", "pattern": "^(a|aa)+$"}, "a" * 80 + "b", "a" * 80 + "b"),
    ],
)
def test_slips_are_mended_and_what_cannot_be_judged_is_passed_on(field, written, meant):
    valid = SchemaArguments("t", holding(field)).validate({"x": written, "extra": 1})
    assert valid == {"x": meant, "extra": 1}


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ({"type": "string", "maxLength": 3}, "long" * 999, "is too long"),
        ({"type": "string", "pattern": r"\d"}, "none", "does not match"),
        ({"type": "integer", "maximum": 5}, "6", "x: 6 is greater than the maximum of 5"),
    ],
)
def test_the_original_is_the_judge(field, value, problem):
    with pytest.raises(ToolError, match=problem) as refusal:
        SchemaArguments("t", holding(field)).validate({"x": value})
    assert len(str(refusal.value)) < 150


def test_a_reference_to_a_url_is_not_followed(tmp_path):
    (elsewhere := tmp_path / "other.json").write_text('{"type": "integer"}')
    arguments = SchemaArguments("t", holding({"$ref": elsewhere.as_uri()}))
    assert arguments.validate({"x": "text"}) == {"x": "text"}
