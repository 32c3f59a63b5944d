"""An MCP server over stdio, with the tools that the suite's scenarios call by name."""

import base64
import json
import sys
from typing import Any

Json = dict[str, Any]


def media(kind: str, mime_type: str) -> Json:
    data = base64.b64encode(b"nothing decodes this").decode()
    return {"type": kind, "mimeType": mime_type, "data": data}


TEXT = {"type": "text", "text": "Some words."}
IMAGE = media("image", "image/png")
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."},
}
RESULTS: dict[str, Json] = {
    "test_simple_text": {"content": [TEXT]},
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [media("audio", "audio/wav")]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [TEXT, IMAGE, RESOURCE]},
    "test_error_handling": {"content": [TEXT], "isError": True},
    "test_logging_tool": {"content": [TEXT]},
    "test_streaming_elicitation": {"content": [TEXT]},
    "test_reconnection": {"content": [TEXT]},
    "test_custom_headers": {"content": [TEXT]},
    "json_schema_2020_12_tool": {"content": [TEXT]},
}
SCHEMAS: dict[str, Json] = {
    "test_custom_headers": {
        "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}
    },
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "string"}},
        "properties": {"home": {"$ref": "#/$defs/address"}, "work": {"type": "string"}},
        "allOf": [{"anyOf": [{"required": ["home"]}, {"required": ["work"]}]}],
        "if": {"required": ["home"]},
        "then": {"minProperties": 1},
        "else": {"maxProperties": 1},
        "additionalProperties": False,
    },
}


def definition(name: str) -> Json:
    schema = {"type": "object", **SCHEMAS.get(name, {})}
    return {"name": name, "description": "Has one answer.", "inputSchema": schema}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "upstream", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": [definition(name) for name in RESULTS]}
    return RESULTS[params["name"]] if method == "tools/call" else {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params", {}))
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        print(json.dumps(reply), flush=True)
