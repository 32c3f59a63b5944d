"""An MCP server over stdio that does what the files in its folder say.

NAME.tools lists its tools. Each call is added to NAME.calls, and is answered with TOOL.json if that is
there. Otherwise the answer is every call so far, as from a server that keeps what it is sent.
"""

import json
import os
import sys
import time
from pathlib import Path

name = sys.argv[1]
calls = Path(f"{name}.calls")
Path(f"{name}.started").touch()


def call(tool, arguments):
    with calls.open("a") as log:
        log.write(f"{tool} {json.dumps(arguments)}\n")
    print("stderr of the server:", arguments, file=sys.stderr, flush=True)
    if tool == "crash":
        sys.exit(1)
    while Path(f"{tool}.wait").exists():
        time.sleep(0.01)
    if Path(f"{tool}.json").exists():
        return json.loads(Path(f"{tool}.json").read_text())
    text = json.dumps(dict(os.environ)) if tool == "env" else calls.read_text()
    return {"content": [{"type": "text", "text": text}]}


for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    if method == "initialize":
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": name, "version": "1"},
            "instructions": "words of the server",
        }
    elif method == "tools/list":
        result = {"tools": json.loads(Path(f"{name}.tools").read_text())}
    elif method == "tools/call":
        result = call(params["name"], params["arguments"])
    else:
        continue
    print(
        json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}),
        flush=True,
    )
