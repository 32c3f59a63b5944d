"""Carries out the operations of one case's specification."""

import ipaddress
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing
from functools import cached_property
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from cases import Case, Json
from launch import command_line
from process import PATIENCE_SECONDS, Failure, Process


def run(case: Case) -> str | None:
    """Returns why the case failed, with what it printed, or None if it passed."""
    with ExitStack() as stack:
        session, failure = Session(case, stack), None
        try:
            for operation in case.operations:
                session.perform(operation)
        except (Failure, OSError, HTTPException, subprocess.TimeoutExpired) as cause:
            failure = f"`{operation['type']}`: {cause}"
        finally:
            printed = "".join(process.end() for process in session.processes)
        return failure and f"{failure}\n{printed}".rstrip()


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what} is {found!r}, and should be {wanted!r}")


class Session:
    def __init__(self, case: Case, stack: ExitStack) -> None:
        self.case, self.stack = case, stack
        self.processes: list[Process] = []
        self.connections: dict[str, socket.socket] = {}

    def perform(self, operation: Json) -> None:
        payload: str = operation.get("payload", "")
        size = len(payload.encode())
        match operation["type"]:
            case "run":
                folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
                command = command_line(self.case, operation, folder, self.stack)
                self.processes.append(Process(command, folder))
            case "wait":
                status = self.process.wait()
                expect("the exit status", status, operation.get("exit_code", 0))
            case "kill":
                name = operation.get("signal", "SIGTERM")
                self.process.child.send_signal(signal.Signals[name])
            case "read":
                stream = operation.get("id", "stdout")
                output = self.process.outputs[stream]
                expect(stream, output.take(b"(.{%d})" % size, repr(payload)), payload)
            case "write":
                self.process.write(payload)
            case "connect":
                self.connections[operation.get("id", "server")] = self.connect(
                    operation
                )
            case "send":
                self.connections[operation["id"]].sendall(payload.encode())
            case "recv":
                connection, answer = self.connections[operation["id"]], b""
                while len(answer) < size and (
                    more := connection.recv(size - len(answer))
                ):
                    answer += more
                expect("the answer", answer, payload.encode())
            case "request":
                self.request(operation)
            case _:
                raise Failure("this script lacks that operation")

    @property
    def process(self) -> Process:
        if not self.processes:
            raise Failure("it comes before `run`")
        return self.processes[-1]

    @cached_property
    def server_address(self) -> str:
        pattern = rb".*?Serving HTTP on http://([^/]+)/"
        return self.process.outputs["stderr"].take(pattern, "where it serves")

    def connect(self, operation: Json) -> socket.socket:
        address = self.process.outputs["stdout"].take(rb"([\d.]+:\d+)\n", "an address")
        host, port = address.split(":")
        if not ipaddress.ip_address(host).is_loopback:
            raise Failure(f"{address} is not on loopback")
        is_udp = operation.get("protocol_type") == "udp"
        kind = socket.SOCK_DGRAM if is_udp else socket.SOCK_STREAM
        connection = self.stack.enter_context(socket.socket(type=kind))
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect((host, int(port)))
        return connection

    def request(self, operation: Json) -> None:
        method, path = operation.get("method", "GET"), operation.get("path", "/")
        wanted, body = operation.get("response", {}), operation.get("body", "").encode()
        client = HTTPConnection(self.server_address, timeout=PATIENCE_SECONDS)
        with closing(client):
            client.request(method, path, body or None, operation.get("headers", {}))
            response, of = client.getresponse(), f"of {method} {path}"
            expect(f"the status {of}", response.status, wanted.get("status", 200))
            for name, value in wanted.get("headers", {}).items():
                expect(f"the {name} {of}", response.getheader(name), value)
            expect(f"the body {of}", response.read(), wanted.get("body", "").encode())
