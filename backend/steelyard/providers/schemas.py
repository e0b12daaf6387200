"""JSON schemas in the subset that every provider takes."""

from pydantic import BaseModel

from steelyard.providers.messages import Json

_PORTABLE_KEYWORDS = ("type", "description", "enum")


def portable_schema(answer: type[BaseModel]) -> Json:
    """With no references, defaults or bounds, and every field required, as strict modes ask."""
    schema = answer.model_json_schema()
    return _portable(schema, schema.get("$defs", {}))


def _portable(node: Json, definitions: Json) -> Json:
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    result = {key: node[key] for key in _PORTABLE_KEYWORDS if key in node}
    if "const" in node:
        result["enum"] = [node["const"]]
    if "anyOf" in node:
        result["anyOf"] = [_portable(option, definitions) for option in node["anyOf"]]
    if "items" in node:
        result["items"] = _portable(node["items"], definitions)
    if "properties" in node:
        fields = {key: _portable(value, definitions) for key, value in node["properties"].items()}
        result |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return result
