"""The page that describes the API. It is drawn from the OpenAPI document, with no script."""

import json
import shlex
from typing import Any, NamedTuple, TypeAlias

from fastapi import APIRouter, Request, Response

from askonce.server.console.rendering import page

Schema: TypeAlias = dict[str, Any]

router = APIRouter()


class Field(NamedTuple):
    name: str
    type: str
    is_required: bool
    description: str


class Operation(NamedTuple):
    id: str
    method: str
    path: str
    description: str
    arguments: list[Field]
    reply: list[Field]
    example: str


@router.get("/docs")
async def reference(request: Request) -> Response:
    document, origin = request.app.openapi(), str(request.base_url).rstrip("/")
    operations = [
        _operation(document, origin, method.upper(), path, described)
        for path, methods in document["paths"].items()
        for method, described in methods.items()
        if "security" in described
    ]
    return page(request, "reference.html", operations=operations)


def _operation(
    document: Schema, origin: str, method: str, path: str, described: Schema
) -> Operation:
    body = _json_schema(document, described.get("requestBody", {}))
    in_address = [
        Field(each["name"], _type(each["schema"]), each["required"], each.get("description", ""))
        for each in described.get("parameters", ())
    ]
    example = f'curl -X {method} {shlex.quote(origin + path)} -H "Authorization: Bearer $KEY"'
    if body:
        least = {name: body["properties"][name]["examples"][0] for name in body.get("required", ())}
        if "dry_run" in body["properties"]:  # so that pasting an example removes nothing
            least["dry_run"] = True
        example += f" \\\n  --json {shlex.quote(json.dumps(least))}"
    return Operation(
        id=described["operationId"],
        method=method,
        path=path,
        description=described["description"],
        arguments=in_address + _fields(body),
        reply=_fields(_json_schema(document, described["responses"]["200"])),
        example=example,
    )


def _json_schema(document: Schema, message: Schema) -> Schema:
    """The schema of a request's or a response's body, which is empty if it has none."""
    if "content" not in message:
        return {}
    name = _type(message["content"]["application/json"]["schema"])
    schema: Schema = document["components"]["schemas"][name]
    return schema


def _fields(schema: Schema) -> list[Field]:
    return [
        Field(name, _type(field), name in schema.get("required", ()), field.get("description", ""))
        for name, field in schema.get("properties", {}).items()
    ]


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    if "items" in schema:
        return f"array of {_type(schema['items'])}"
    return str(schema.get("type", "any"))
