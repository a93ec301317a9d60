"""JSON schemas that others wrote: a plain form for the model, and the original as the judge.

llama.cpp turns a schema into a grammar, and one large bound or unanchored pattern then fails
every request. So the model sees only types, names, short descriptions and small enums.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any
from urllib.parse import unquote

from stilts.tools.arguments import Arguments, Schema, coerce
from stilts.tools.extensions.text import one_line

_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_DEEPEST = 4
_MOST_PROPERTIES = 60
_MOST_STEPS = 2_000
_ENUM_CHARS = 600
_DESCRIPTION_CHARS = 160
_PATTERN_SECONDS = 0.2


class SchemaArguments(Arguments):
    def __init__(self, name: str, original: Schema) -> None:
        self._name = name
        self._original = original
        self.schema = simplified(original)

    def validate(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What the original accepts is left as it is, since the plain form may be narrower."""
        if not self._problems(given):
            return dict(given)
        mended: dict[str, Any] = coerce(given, self.schema, keeps_strays=True)
        if problems := self._problems(mended):
            raise self._refusal(problems)
        return mended

    def _problems(self, arguments: Mapping[str, Any]) -> list[str]:
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry

        problems = []
        # A schema that is itself broken raises anything. Its tool is then the only judge.
        with suppress(Exception):
            dialect = validators.validator_for(self._original, Draft202012Validator)
            checker = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
            # With an empty registry, a reference to a URL is not fetched.
            errors = checker(self._original, registry=Registry()).iter_errors(dict(arguments))
            for error in islice(errors, 3):
                place = ".".join(map(str, error.absolute_path))
                reason = one_line(error.message.replace(repr(error.instance), _brief(error)), 200)
                problems.append(f"{place}: {reason}" if place else reason)
        return problems


def _brief(error: Any) -> str:
    return one_line(repr(error.instance), 40)


def _pattern(_validator: object, pattern: str, value: object, _schema: Schema) -> Iterator[Any]:
    """`regex` knows more of JavaScript's syntax than `re` does, and can give up."""
    import regex
    from jsonschema import ValidationError

    with suppress(regex.error, TimeoutError):
        if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
            yield ValidationError(f"{value!r} does not match {pattern!r}")


def simplified(schema: Schema) -> dict[str, Any]:
    """The schema of an object, of bounded size, in which every part has exactly one type."""
    plain = _Simplifier(schema).plain(schema, 0)
    required = {"required": plain["required"]} if "required" in plain else {}
    return {"type": "object", "properties": plain.get("properties", {})} | required


class _Simplifier:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._properties_left = _MOST_PROPERTIES
        self._steps_left = _MOST_STEPS

    def plain(self, written: object, depth: int) -> dict[str, Any]:
        schema = self._resolved(written, 0)
        values = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
        values = [value for value in values if value is not None]
        kind, *other_kinds = _kinds(schema, values)
        plain: dict[str, Any] = {"type": kind}
        notes = [one_line(schema.get("description") or "", _DESCRIPTION_CHARS)]
        notes += [f"(or {', '.join(other_kinds)})"] * bool(other_kinds)
        if description := " ".join(notes).strip():
            plain["description"] = description
        if values and len(str(values)) <= _ENUM_CHARS and {*map(_kind_of, values)} == {kind}:
            plain["enum"] = values
        if kind == "array":
            items = schema.get("items") if depth <= _DEEPEST else None
            plain["items"] = self.plain(items, depth + 1)
        if kind == "object" and depth < _DEEPEST:
            plain |= self._members(schema, depth)
        return plain

    def _members(self, schema: Schema, depth: int) -> dict[str, Any]:
        written = _mapping(schema.get("properties"))
        required = [name for name in written if name in _list(schema.get("required"))]
        if depth and len(written) > self._properties_left:
            return {}  # Any object, which is truer than some of its members.
        kept = {*sorted(written, key=lambda name: name not in required)[: self._properties_left]}
        self._properties_left -= len(kept)
        members = {
            "properties": {n: self.plain(s, depth + 1) for n, s in written.items() if n in kept},
            "required": [name for name in required if name in kept],
        }
        return {key: value for key, value in members.items() if value}

    def _resolved(self, written: object, nesting: int) -> dict[str, Any]:
        """With what it refers to, and its parts or alternatives, merged into it."""
        self._steps_left -= 1
        schema = dict(_mapping(written))
        if self._steps_left < 0 or nesting > 2 * _DEEPEST:
            return schema
        included = [self._target(schema.get("$ref")), *_list(schema.get("allOf"))]
        parts = [self._resolved(part, nesting + 1) for part in included if part]
        options = [*_list(schema.get("anyOf")), *_list(schema.get("oneOf"))]
        options = [self._resolved(option, nesting + 1) for option in options]
        if options := [option for option in options if option.get("type") != "null"]:
            parts.append(reduce(_either, options))
        return reduce(_both, [*parts, schema])

    def _target(self, reference: object) -> object:
        if not (isinstance(reference, str) and reference.startswith("#")):
            return None
        target: object = self._root
        for step in unquote(reference).split("/")[1:]:
            target = _mapping(target).get(step.replace("~1", "/").replace("~0", "~"))
        return target


def _both(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    required = [*_list(first.get("required")), *_list(second.get("required"))]
    return first | second | {"properties": _all_properties(first, second), "required": required}


def _either(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    values = [[s["const"]] if "const" in s else _list(s.get("enum")) for s in (first, second)]
    required = [n for n in _list(first.get("required")) if n in _list(second.get("required"))]
    merged = second | first | {"required": required, "enum": [*values[0], *values[1]] * all(values)}
    merged["type"] = [*_kinds(first, values[0]), *_kinds(second, values[1])]
    ours, theirs = (_mapping(each.get("properties")) for each in (first, second))
    shared = {name: {"anyOf": [ours[name], theirs[name]]} for name in ours if name in theirs}
    merged["properties"] = _all_properties(first, second) | shared
    merged.pop("const", None)
    return merged


def _all_properties(*schemas: Schema) -> dict[str, Any]:
    return {n: s for schema in schemas for n, s in _mapping(schema.get("properties")).items()}


def _kinds(schema: Schema, values: list[Any]) -> list[str]:
    """Never none: some chat templates and older grammars fail on a part without a type."""
    written = schema.get("type")
    kinds = [kind for kind in _list(written) or [written] if kind in _TYPES]
    implied = "object" if schema.get("properties") else "array" if "items" in schema else "string"
    return list(dict.fromkeys(kinds or map(_kind_of, values))) or [implied]


def _kind_of(value: object) -> str:
    kinds = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
    return kinds.get(type(value), "string")


def _mapping(value: object) -> Schema:
    return value if isinstance(value, Mapping) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
