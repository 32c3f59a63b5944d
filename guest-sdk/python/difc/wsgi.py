"""Serves a WSGI application (PEP 3333) as ``wasi:http/incoming-handler``."""

from __future__ import annotations

import io
import sys
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

from componentize_py_types import Err, Ok
from wit_world.imports import streams
from wit_world.imports import wasi_http_types as http

if TYPE_CHECKING:
    from collections.abc import Callable
    from wsgiref.types import WSGIApplication, WSGIEnvironment

    from _typeshed import OptExcInfo, WriteableBuffer

__all__ = ["handler"]

_READ_BYTES = 1 << 16
_NO_BODY = (204, 304)


def handler(application: WSGIApplication) -> type:
    """Write ``IncomingHandler = difc.wsgi.handler(app)`` in the component's module."""

    class IncomingHandler:
        def handle(
            self, request: http.IncomingRequest, out: http.ResponseOutparam
        ) -> None:
            with request, _Body(request) as body:
                _serve(application, request, body, out)

    return IncomingHandler


def _serve(
    application: WSGIApplication,
    request: http.IncomingRequest,
    body: _Body,
    out: http.ResponseOutparam,
) -> None:
    environ = _environ(request)
    reply = _Reply(out, is_head=environ["REQUEST_METHOD"] == "HEAD")
    try:
        if "CONTENT_LENGTH" in environ:
            environ["wsgi.input"] = io.BufferedReader(body)
        else:
            # Many frameworks take a body of unknown length for an empty one.
            whole = body.readall()
            environ["wsgi.input"] = io.BytesIO(whole)
            if whole:
                environ["CONTENT_LENGTH"] = str(len(whole))
        chunks = application(environ, reply.start)
        try:
            for chunk in chunks:
                reply.write(chunk)
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
        reply.finish()
    except _ClientLeft:
        reply.fail()
    except Exception:
        traceback.print_exc()
        reply.fail()
    finally:
        # The instance may end without running Python's own flush.
        sys.stdout.flush()
        sys.stderr.flush()


def _environ(request: http.IncomingRequest) -> WSGIEnvironment:
    method = request.method()
    if isinstance(method, http.Method_Other):
        verb = method.value
    else:
        verb = type(method).__name__.removeprefix("Method_").upper()
    # WSGI's strings hold one byte in each character.
    target = (request.path_with_query() or "/").encode()
    path, _, query = target.partition(b"?")
    is_secure = isinstance(request.scheme(), http.Scheme_Https)
    host = request.authority() or "localhost"
    name, _, port = host.rpartition(":")
    if not (name and port.isdecimal()):
        name, port = host, "443" if is_secure else "80"
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": verb,
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
        "QUERY_STRING": query.decode("latin-1"),
        "REQUEST_URI": target.decode("latin-1"),
        "SERVER_NAME": name,
        "SERVER_PORT": port,
        "SERVER_PROTOCOL": "HTTP/1.1",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "https" if is_secure else "http",
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
        "wsgi.multithread": False,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    with request.headers() as headers:
        entries = headers.entries()
    for header, raw in entries:
        # A client's `difc_user` would pass for the host's `difc-user`.
        if "_" in header:
            continue
        key, value = header.upper().replace("-", "_"), raw.decode("latin-1")
        key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
        separator = "; " if key == "HTTP_COOKIE" else ","
        environ[key] = environ[key] + separator + value if key in environ else value
    environ["HTTP_HOST"] = host
    if "HTTP_DIFC_USER" in environ:
        environ["REMOTE_USER"] = environ["HTTP_DIFC_USER"]
    return environ


class _Body(io.RawIOBase):
    """A request's body."""

    def __init__(self, request: http.IncomingRequest) -> None:
        self._body = request.consume()
        self._stream = self._body.stream()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        if self.closed:
            raise ValueError("the request has ended")
        room, chunk = memoryview(buffer).cast("B"), b""
        try:
            while room and not chunk:
                chunk = self._stream.blocking_read(min(len(room), _READ_BYTES))
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise ConnectionError("the request's body was cut off") from None
        room[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        if not self.closed:
            # A stream must go before the body that it belongs to.
            self._stream.__exit__(None, None, None)
            self._body.__exit__(None, None, None)
        super().close()


class _ClientLeft(BrokenPipeError):
    """The host takes no more of the reply."""


class _Reply:
    """Its head is sent with the first byte of its body, so a failure can replace it."""

    def __init__(self, out: http.ResponseOutparam, is_head: bool) -> None:
        self._out = out
        self._is_head = is_head
        self._head: tuple[int, http.Fields] | None = None
        self._is_sent = False
        self._open: tuple[http.OutgoingBody, streams.OutputStream] | None = None

    def start(
        self,
        status: str,
        headers: list[tuple[str, str]],
        exc_info: OptExcInfo | None = None,
    ) -> Callable[[bytes], None]:
        if exc_info and exc_info[1] and self._is_sent:
            raise exc_info[1].with_traceback(exc_info[2])
        if self._head and not exc_info:
            raise RuntimeError("start_response was called twice")
        code = int(status[:3])
        if not 200 <= code <= 599:
            raise ValueError(f"a reply cannot have the status {status!r}")
        fields = http.Fields()
        for name, value in headers:
            try:
                fields.append(name.encode("ascii").decode(), value.encode("latin-1"))
            except Err as error:
                # Headers such as `Connection` are the host's to set.
                if not isinstance(error.value, http.HeaderError_Forbidden):
                    raise ValueError(f"the header {name!r} is not valid") from None
        self._head = code, fields
        return self.write

    def write(self, chunk: bytes) -> None:
        if not isinstance(chunk, bytes | bytearray | memoryview):
            raise TypeError(f"a reply is made of bytes, not {type(chunk).__name__}")
        if not chunk:
            return
        stream, rest = self._send_head(), memoryview(chunk)
        if self._has_no_body():
            return
        try:
            while rest:
                room = stream.check_write()
                stream.write(rest[:room].tobytes())
                rest = rest[room:]
                stream.blocking_flush()
        except Err:
            raise _ClientLeft from None

    def finish(self) -> None:
        self._send_head()
        body = self._close_stream()
        try:
            if body:
                http.OutgoingBody.finish(body, None)
        except Err:
            if not self._has_no_body():
                why = "the reply's body does not match its Content-Length"
                raise ValueError(why) from None

    def fail(self) -> None:
        """Answers 500, or if it is too late for that, breaks the reply off."""
        if not self._is_sent:
            self._head = None
            self.start("500", [("content-type", "text/plain; charset=utf-8")])
            with suppress(_ClientLeft):
                self.write(b"Internal Server Error\n")
            self.finish()
        elif body := self._close_stream():
            body.__exit__(None, None, None)

    def _has_no_body(self) -> bool:
        return self._is_head or (self._head is not None and self._head[0] in _NO_BODY)

    def _send_head(self) -> streams.OutputStream:
        if self._head is None:
            raise RuntimeError("the application did not call start_response")
        if not self._is_sent:
            code, fields = self._head
            response = http.OutgoingResponse(fields)
            response.set_status_code(code)
            body = response.body()
            self._open, self._is_sent = (body, body.write()), True
            http.ResponseOutparam.set(self._out, Ok(response))
        if self._open is None:
            raise RuntimeError("the reply has ended")
        return self._open[1]

    def _close_stream(self) -> http.OutgoingBody | None:
        if self._open is None:
            return None
        (body, stream), self._open = self._open, None
        stream.__exit__(None, None, None)
        return body
