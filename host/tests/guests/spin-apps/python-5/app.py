"""Runs each line of the body, and answers with one line for each. An error is written `!why`.

Versions 4 and 5 of the SDK take the same source.
"""

from componentize_py_types import Err
from spin_sdk import http, key_value, redis, variables
from spin_sdk.http import Request, Response
from spin_sdk.sqlite import Connection, RowResult, Value_Text
from spin_sdk.util import collect


class HttpHandler(http.Handler):
    async def handle_request(self, request: Request) -> Response:
        answers = []
        for line in (request.body or b"").decode().splitlines():
            try:
                answers.append(await run(request, line))
            except Err as error:
                answers.append(f"!{error.value!r}")
        return Response(200, {}, "\n".join(answers).encode())


async def run(request: Request, line: str) -> str:
    command, _, rest = line.partition(" ")
    match command:
        case "set":
            key, _, value = rest.partition(" ")
            with await key_value.open_default() as store:
                await store.set(key, value.encode())
            return "ok"
        case "get":
            with await key_value.open_default() as store:
                return (await store.get(rest) or b"none").decode()
        case "keys":
            with await key_value.open_default() as store:
                return "|".join(await collect(await store.get_keys()))
        case "variable":
            return await variables.get(rest)
        case "sql":
            with await Connection.open_default() as database:
                _, stream, outcome = await database.execute(rest, [])
                rows: list[RowResult] = await collect((stream, outcome))
            cells = [row.values[0] for row in rows]
            texts = [cell.value for cell in cells if isinstance(cell, Value_Text)]
            return f"[{'|'.join(texts)}]"
        case "fetch":
            response = await http.send(Request("GET", rest, {}, None))
            return (response.body or b"").decode()
        case "redis":
            with await redis.open(rest):
                return "ok"
        case "header":
            return request.headers.get(rest, "none")
        case _:
            return "!no such command"
