"""Makes calls with MCP's official Python SDK, allows each question, and prints what happens.

Usage: sdk_client.py auto|legacy CALLS (URL TOKEN | COMMAND...)
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def ask(context, params):
    print("asked:", json.dumps(params.message))
    if params.mode == "url":
        return ElicitResult(action="decline")
    return ElicitResult(action="accept", content={"allow": True})


async def main(mode, calls, first, *rest):
    if first.startswith("http"):
        http = httpx2.AsyncClient(
            headers={"authorization": f"Bearer {rest[0]}"}, trust_env=False
        )
        server = streamable_http_client(first, http_client=http)
    else:
        server = StdioServerParameters(
            command=first, args=list(rest), env=dict(os.environ)
        )
    async with Client(server, mode=mode, elicitation_callback=ask) as client:
        print("version:", client.protocol_version)
        print("tools:", *(tool.name for tool in (await client.list_tools()).tools))
        for tool, arguments in json.loads(calls):
            result = await client.call_tool(tool, arguments)
            print("error:" if result.is_error else "result:", result.content[0].text)


asyncio.run(main(*sys.argv[1:]))
