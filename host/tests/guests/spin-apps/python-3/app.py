"""Runs each line of the body, and answers with one line for each. An error is written `!why`."""

from spin_sdk import http, key_value, redis, variables
from spin_sdk.http import Request, Response
from spin_sdk.wit.imports.spin_sqlite_sqlite import Connection, Value_Text
from spin_sdk.wit.types import Err


class IncomingHandler(http.IncomingHandler):
    def handle_request(self, request: Request) -> Response:
        answers = []
        for line in (request.body or b"").decode().splitlines():
            try:
                answers.append(run(request, line))
            except Err as error:
                answers.append(f"!{error.value!r}")
        return Response(200, {}, "\n".join(answers).encode())


def run(request: Request, line: str) -> str:
    command, _, rest = line.partition(" ")
    match command:
        case "set":
            key, _, value = rest.partition(" ")
            with key_value.open_default() as store:
                store.set(key, value.encode())
            return "ok"
        case "get":
            with key_value.open_default() as store:
                return (store.get(rest) or b"none").decode()
        case "keys":
            with key_value.open_default() as store:
                return "|".join(store.get_keys())
        case "variable":
            return str(variables.get(rest))
        case "sql":
            with Connection.open("default") as database:
                cells = [row.values[0] for row in database.execute(rest, []).rows]
            texts = [cell.value for cell in cells if isinstance(cell, Value_Text)]
            return f"[{'|'.join(texts)}]"
        case "fetch":
            return (http.send(Request("GET", rest, {}, None)).body or b"").decode()
        case "redis":
            with redis.open(rest):
                return "ok"
        case "header":
            return request.headers.get(rest, "none")
        case _:
            return "!no such command"
