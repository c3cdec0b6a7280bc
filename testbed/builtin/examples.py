"""Makes a value that fits a JSON Schema: a tool's arguments, or an answer that must be JSON."""

from typing import Any

from testbed.builtin.asking import Json, object_at

_DEEPEST, _MOST_VALUES = 12, 2000
_FORMATS = {
    "date": "2025-01-01",
    "time": "00:00:00",
    "date-time": "2025-01-01T00:00:00Z",
    "email": "someone@example.org",
    "uri": "https://example.org/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class Example:
    """Every free text in it is `text`."""

    def __init__(self, schema: Json, text: str) -> None:
        self._root, self._text = schema, text
        self._room = _MOST_VALUES  # A schema may refer to itself.
        self.value = self._of({"type": "object"} | schema if "$ref" not in schema else schema, 0)

    def _of(self, schema: Any, depth: int) -> Any:
        self._room -= 1
        if not isinstance(schema, dict):
            return self._text
        if depth > 2 * _DEEPEST or self._room < 0:
            return None
        if "$ref" in schema:
            target = self._root
            for key in str(schema["$ref"]).split("/")[1:]:
                target = object_at(target, key)
            return self._of(target, depth + 1)
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return schema["enum"][0]
        if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            may_be_null = {"type": "null"} in choices
            return None if may_be_null and depth > _DEEPEST else self._of(choices[0], depth + 1)
        return self._of_type(schema, depth)

    def _of_type(self, schema: Json, depth: int) -> Any:
        kind = schema.get("type") or ("object" if "properties" in schema else "string")
        match str(kind[0] if isinstance(kind, list) else kind).lower():
            case "object":
                properties, required = object_at(schema, "properties"), schema.get("required")
                wanted = [key for key in properties if not required or key in required]
                return {key: self._of(properties[key], depth + 1) for key in wanted}
            case "array":
                size = min(int(schema.get("minItems") or depth <= _DEEPEST), self._room)
                items = schema.get("prefixItems") or [schema.get("items")] * size
                return [self._of(item, depth + 1) for item in items]
            case "integer" | "number" as number:
                low = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
                high = schema.get("maximum", schema.get("exclusiveMaximum", low + 1) - 1)
                return int(min(low, high)) if number == "integer" else min(low, high)
            case "boolean":
                return True
            case "null":
                return None
        text = self._text.ljust(min(int(schema.get("minLength", 0)), _MOST_VALUES), ".")
        return _FORMATS.get(schema.get("format", ""), text[: schema.get("maxLength")])
