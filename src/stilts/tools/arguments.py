"""A tool's arguments: the schema that its signature implies, and coercion to it."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from stilts.core.errors import ToolError

Schema = Mapping[str, Any]

_KEPT_KEYWORDS = ("type", "description", "enum", "required")
_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?")


class Arguments:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        _context, *parameters = inspect.signature(function, eval_str=True).parameters.values()
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        self._model: type[BaseModel] = create_model(self._name, **fields)
        full = self._model.model_json_schema()
        self.schema = _flatten(full, full.get("$defs", {}))

    def validate(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that were given, in their declared types. Stray keys are dropped."""
        try:
            valid = self._model.model_validate(coerce(given, self.schema))
        except ValidationError as error:
            raise self._refusal(
                f"{'.'.join(map(str, e['loc']))}: {e['msg'].lower()}" for e in error.errors()[:3]
            ) from None
        return {name: value for name, value in valid if name in valid.model_fields_set}

    @property
    def usage(self) -> str:
        required = self.schema.get("required", ())
        names = (n if n in required else f"{n}?" for n in self.schema["properties"])
        return f"{self._name}({', '.join(names)})"

    def _refusal(self, problems: Iterable[str]) -> ToolError:
        return ToolError(f"Bad arguments ({'; '.join(problems)}). Use {self.usage}.")


def _flatten(schema: Schema, definitions: Mapping[str, Schema]) -> dict[str, Any]:
    """Drop references, unions with null, titles and bounds: they cost tokens and break servers."""
    if "$ref" in schema:
        schema = {**definitions[schema["$ref"].rpartition("/")[2]], **schema}
    if "anyOf" in schema:
        return _flatten(schema["anyOf"][0], definitions) | {
            key: schema[key] for key in _KEPT_KEYWORDS if key in schema
        }
    flat = {key: schema[key] for key in _KEPT_KEYWORDS if key in schema}
    if "items" in schema:
        flat["items"] = _flatten(schema["items"], definitions)
    if "properties" in schema:
        flat["properties"] = {k: _flatten(v, definitions) for k, v in schema["properties"].items()}
    return flat


def coerce(value: Any, schema: Schema, *, keeps_strays: bool = False) -> Any:
    """Mend the slips of type that models make. Validation reports what is left."""
    kind = schema.get("type")
    if kind in ("array", "object") and isinstance(value, str):
        try:
            value = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            return [value] if schema.get("items", {}).get("type") == "string" else value
    if kind in ("integer", "number", "boolean") and isinstance(value, str):
        value = _scalar(value)
    if kind == "string" and isinstance(value, int | float | dict):
        # An object where text belongs is the content of a JSON file. A list could be lines.
        return json.dumps(value, ensure_ascii=False, indent=2)
    if "enum" in schema and isinstance(value, str):
        wanted = value.strip().lower()
        return next((each for each in schema["enum"] if str(each).lower() == wanted), value)
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [coerce(item, schema.get("items", {}), keeps_strays=keeps_strays) for item in items]
    if "properties" in schema and isinstance(value, Mapping):
        fields = schema["properties"]
        strays = {name: value[name] for name in value if keeps_strays and name not in fields}
        return strays | {
            name: coerce(value[name], field, keeps_strays=keeps_strays)
            for name, field in fields.items()
            if not _is_blank(value.get(name), field)
        }
    return value


def _scalar(text: str) -> Any:
    """The number or truth value that a text spells, or else the text."""
    spelled = text.strip().lower()
    return json.loads(spelled) if _SCALAR.fullmatch(spelled) else text


def _is_blank(value: Any, schema: Schema) -> bool:
    is_text = schema.get("type") == "string"
    return value is None or (not is_text and value in ("", "null", "None"))
