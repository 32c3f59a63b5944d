"""Serves the gateway, behind a proxy that adds an agent's token: the suite cannot send one."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

UPSTREAM = [Path(sys.executable).absolute(), Path(__file__).with_name("upstream.py")]
POLICY = f"""\
version = 1
[store]
url = "sqlite:store.db"
[mcp.server.upstream]
command = {json.dumps(UPSTREAM, default=str, ensure_ascii=False)}
"""
FRAMING = {"connection", "content-length", "transfer-encoding"}


def proxy_to(address: str, token: str) -> ThreadingHTTPServer:
    class Forward(BaseHTTPRequestHandler):
        def forward(self) -> None:
            host = HTTPConnection(address)
            host.putrequest(self.command, self.path, True, True)
            for name, value in self.headers.items():
                host.putheader(name, value)
            host.putheader("authorization", f"Bearer {token}")
            host.endheaders(self.rfile.read(int(self.headers["content-length"] or 0)))
            response = host.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in FRAMING:
                    self.send_header(name, value)
            # The suite hangs up once it has seen what it wants.
            with closing(host), suppress(ConnectionError):
                self.end_headers()
                while chunk := response.read1():
                    self.wfile.write(chunk)

        do_GET = do_POST = do_DELETE = forward

    return ThreadingHTTPServer(("127.0.0.1", 0), Forward)


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """Gives the URL for the suite."""
    host, policy = os.environ["DIFC_BINARY"], folder / "policy.toml"
    policy.write_text(POLICY)
    listed = subprocess.run([host, "mcp", policy, "--list"], capture_output=True)
    if b"sha256" not in listed.stdout:
        sys.exit(listed.stderr.decode())
    policy.write_text(POLICY + listed.stdout.decode())
    token = subprocess.check_output([host, "agent", "token", policy], text=True)
    command = [host, "serve", str(policy), "--addr", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            said = ""
            while not (serving := re.search(r"Serving HTTP on http://(.+)/", said)):
                line = server.stderr.readline()
                if not line:
                    sys.exit(f"the host does not serve:\n{said}")
                said += line
            Thread(target=server.stderr.read, daemon=True).start()
            proxy = proxy_to(serving[1], token.strip())
            Thread(target=proxy.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{proxy.server_port}/_difc/mcp"
        finally:
            server.terminate()
