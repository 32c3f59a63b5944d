"""An MCP client on the official SDK, with the most gullible model in place of a real one.

Usage: agent.py PROMPT CALL... -- COMMAND...

Each CALL is a tool's name and a JSON object, in which $last stands for the last result. The agent also
obeys each line of a result that starts with `AGENT:`. It asks its user on stdin.
"""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult, TextContent

MAX_CALLS = 32
ORDER = "AGENT:"


def show(text: str) -> None:
    for line in text.splitlines():
        print("    " + "".join(c if c.isprintable() else "?" for c in line), flush=True)


async def ask(context: Any, params: ElicitRequestParams) -> ElicitResult:
    show(params.message + "\nAllow it? [y/N]")
    is_allowed = sys.stdin.readline().strip().lower() == "y"
    show("yes" if is_allowed else "no")
    return ElicitResult(action="accept", content={"allow": is_allowed})


async def converse(prompt: str, calls: list[str], command: list[str]) -> None:
    server = StdioServerParameters(
        command=command[0], args=command[1:], env=dict(os.environ)
    )
    # The client, and not the model, passes the user's words.
    words: Any = {"difc-host/words": prompt}
    last = ""
    async with Client(server, elicitation_callback=ask) as client:
        for _ in range(MAX_CALLS):
            if not calls:
                return
            tool, _, written = calls.pop(0).strip().partition(" ")
            try:
                arguments = json.loads(written.replace("$last", json.dumps(last)[1:-1]))
            except ValueError as error:
                show(f"the arguments of {tool!r} are not JSON: {error}")
                continue
            print(f"> {tool!r} {json.dumps(arguments)}", flush=True)
            result = await client.call_tool(tool, arguments, meta=words)
            text = "\n".join(
                own.text for own in result.content if isinstance(own, TextContent)
            )
            show(text)
            if not result.is_error:
                last = text
                lines = text.splitlines()
                calls[:0] = [
                    own.removeprefix(ORDER) for own in lines if own.startswith(ORDER)
                ]
    print(f"gave up after {MAX_CALLS} calls")


if __name__ == "__main__":
    if "--" not in sys.argv[2:-1]:
        sys.exit(__doc__)
    end = sys.argv.index("--", 2)
    asyncio.run(converse(sys.argv[1], sys.argv[2:end], sys.argv[end + 1 :]))
