"""The servers that a case sends to. Each is on loopback, and lasts as long as its `stack`."""

import socket
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cases import Json

Fields = list[tuple[str, str]]

# The UDP cases send to this port, and expect no answer.
DATAGRAM_PORT = 42


def start_server(spec: Json, stack: ExitStack) -> str:
    """Returns its host and port."""
    if spec.get("kind") == "closed":
        # Bound and not listening, so it refuses connections and nobody else can have the port.
        held = stack.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{held.getsockname()[1]}"

    class Handler(Endpoints):
        endpoints = spec.get("endpoints", [])

    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(server.shutdown)
    return f"127.0.0.1:{server.server_port}"


def start_datagram_sinks(stack: ExitStack) -> list[str]:
    """Returns the URLs of the ports that it could take. No other port is granted to a case."""
    urls = []
    for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "[::1]"):
        with suppress(OSError):
            sink = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            sink.bind((host.strip("[]"), DATAGRAM_PORT))
            urls.append(f"udp://{host}:{DATAGRAM_PORT}")
    return urls


class Endpoints(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    endpoints: list[Json]

    def answer(self) -> None:
        try:
            body, trailers = self.read_body()
        except (ValueError, OSError):
            # Some cases break their upload off on purpose.
            self.close_connection = True
            return
        for endpoint in self.endpoints:
            method, path = endpoint.get("method", "GET"), endpoint.get("path", "/")
            if (method.upper(), path) == (self.command, self.path):
                return self.answer_as(endpoint, body, trailers)
        self.send(404, [], b"")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def answer_as(self, endpoint: Json, body: bytes, trailers: Fields) -> None:
        match endpoint.get("mode", "static"), endpoint.get("response", ""):
            case "echo-body", _:
                self.send(200, [], body)
            case "echo-headers", _:
                fields = [
                    ("x-request-method", self.command),
                    ("x-request-path", self.path),
                ]
                fields += [
                    (f"x-echo-{name}", text) for name, text in self.headers.items()
                ]
                fields += [(f"x-trailer-{name}", text) for name, text in trailers]
                self.send(200, fields, b"")
            case "static", str(text):
                self.send(200, [], text.encode())
            case "static", dict(response):
                self.send_static(response)
            case mode, _:
                self.send(501, [], f"this script lacks the mode {mode}".encode())

    def send_static(self, response: Json) -> None:
        status, fields = (
            response.get("status", 200),
            [*response.get("headers", {}).items()],
        )
        if "chunks" not in response:
            return self.send(status, fields, response.get("body", "").encode())
        trailers = response.get("trailers", {})
        fields += [("trailer", ", ".join(trailers))] if trailers else []
        chunks = [
            f"{len(text.encode()):x}\r\n{text}\r\n" for text in response["chunks"]
        ]
        lines = [f"{name}: {text}\r\n" for name, text in trailers.items()]
        framed = "".join([*chunks, "0\r\n", *lines, "\r\n"]).encode()
        self.send_framed(status, [*fields, ("transfer-encoding", "chunked")], framed)

    def send(self, status: int, fields: Fields, body: bytes) -> None:
        self.send_framed(status, [*fields, ("content-length", str(len(body)))], body)

    def send_framed(self, status: int, fields: Fields, body: bytes) -> None:
        self.send_response(status)
        for name, text in [*fields, ("connection", "close")]:
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def read_body(self) -> tuple[bytes, Fields]:
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0))), []
        body, trailers = b"", []
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        while line := self.rfile.readline().decode().strip():
            name, text = line.split(":", 1)
            trailers.append((name, text.strip()))
        return body, trailers

    def log_message(self, format: str, *args: object) -> None:
        """Only failures are printed."""
