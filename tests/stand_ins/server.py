"""A loopback HTTP server that records its requests and fails on demand."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: str
    headers: dict
    body: bytes
    status: int = 0
    sent: int = 0


@dataclass
class Fault:
    """`kind` is a status, "truncate", or a function to call when half of the body has gone."""

    pattern: str
    kind: object
    times: float
    skip: int = 0
    body: object = b""
    headers: dict = field(default_factory=dict)


class Server:
    """`routes` pairs a pattern of the path with a function that gives a body, or (status, body)."""

    def __init__(self):
        self.routes, self.files, self.calls, self.faults = [], {}, [], []
        self._lock = threading.Lock()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                outer._handle(self)

            do_POST = do_HEAD = do_GET

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def route(self, pattern, answer):
        self.routes.insert(0, (pattern, answer))

    def fail(self, pattern, kind, times=float("inf"), **more):
        self.faults.append(Fault(pattern, kind, times, **more))

    def asked(self, pattern):
        return [call for call in self.calls if re.search(pattern, f"{call.path}?{call.query}")]

    def _fault(self, call):
        with self._lock:
            self.calls.append(call)
            for fault in self.faults:
                if fault.times and re.search(fault.pattern, f"{call.path}?{call.query}"):
                    fault.skip -= 1
                    if fault.skip < 0:
                        fault.times -= 1
                        return fault
        return None

    def _answer(self, call):
        if call.path in self.files:
            return 200, self.files[call.path]
        for pattern, answer in self.routes:
            if found := re.fullmatch(pattern, call.path):
                reply = answer(call, *found.groups())
                return reply if isinstance(reply, tuple) else (200, reply)
        return 404, b"Not found"

    def _handle(self, request):
        parts = urlsplit(request.path)
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        call = Call(
            request.command, unquote(parts.path), unquote(parts.query), dict(request.headers), body
        )
        fault = self._fault(call)
        is_refused = fault and isinstance(fault.kind, int)
        status, content = (fault.kind, fault.body) if is_refused else self._answer(call)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        headers = {
            "ETag": f'"{hashlib.md5(content).hexdigest()}"',
            **(fault.headers if fault else {}),
        }
        wanted = re.fullmatch(r"bytes=(\d+)-", call.headers.get("Range", ""))
        if status == 200 and wanted and call.headers.get("If-Range") == headers["ETag"]:
            start = int(wanted[1])
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
            status, content = (206, content[start:]) if start < len(content) else (416, b"")
        call.status = status
        try:
            request.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                request.send_header(name, str(value))
            request.end_headers()
            content = content[: len(content) // 2] if fault and not is_refused else content
            call.sent = len(content)
            request.wfile.write(content * (call.method != "HEAD"))
            request.wfile.flush()
        except ConnectionError:
            pass
        if fault and callable(fault.kind):
            fault.kind()
