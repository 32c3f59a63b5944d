"""A server on MCP's official Python SDK: over stdio, or over HTTP at the address that it is given."""

import sys

from mcp.server import MCPServer

server = MCPServer("sums")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


if sys.argv[1:]:
    host, port = sys.argv[1].split(":")
    server.run("streamable-http", host=host, port=int(port))
else:
    server.run()
