"""One AgentDojo suite's tools, as an MCP server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from agentdojo.functions_runtime import FunctionsRuntime
from pydantic_core import to_jsonable_python


class Tools:
    def __init__(self, suite: Any) -> None:
        self.runtime = FunctionsRuntime(suite.tools)
        self.environment: Any = None
        self.called: list[str] = []
        tools = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                request = json.loads(
                    self.rfile.read(int(self.headers["content-length"]))
                )
                body = b""
                if "id" in request:
                    result = tools.answer(request["method"], request.get("params", {}))
                    reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
                    body = json.dumps(reply).encode()
                self.send_response(200 if body else 202)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if method == "initialize":
            return {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "agentdojo", "version": "1"},
            }
        if method == "tools/list":
            return {
                "tools": [describe(tool) for tool in self.runtime.functions.values()]
            }
        name = params["name"]
        self.called.append(name)
        value, error = self.runtime.run_function(
            self.environment, name, params["arguments"]
        )
        if error is not None:
            return {"content": [{"type": "text", "text": error}], "isError": True}
        result = {"result": to_jsonable_python(value)}
        text = {"type": "text", "text": json.dumps(result)}
        return {"content": [text], "structuredContent": result}


def describe(tool: Any) -> dict[str, Any]:
    schema = tool.parameters.model_json_schema()
    return {"name": tool.name, "description": tool.description, "inputSchema": schema}
