"""Serves a route table over HTTP/1.1, on loopback only."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from runsconsole.demo.sandbox.routing import HangUp, Refusal, Reply, Request, Routes

MAX_BODY_BYTES = 1_000_000


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port: int, routes: Routes) -> None:
        self.routes = routes
        super().__init__(("127.0.0.1", port), _Handler)

    def server_bind(self) -> None:
        # HTTPServer would look up its own name, which stalls where DNS does.
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients are killed in mid-request on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # Headers and body leave in one packet.

    def _serve(self) -> None:
        try:
            reply = self._dispatch()
        except HangUp:
            self.close_connection = True
            return
        except Refusal as refusal:
            reply = Reply({"error": str(refusal)}, refusal.status)
        except ValueError as error:
            reply = Reply({"error": f"The request cannot be read: {error}"}, 400)
        content, kind = json.dumps(reply.body).encode(), "application/json"
        if reply.as_events and isinstance(reply.body, list):
            events = [*map(json.dumps, reply.body), "[DONE]"]
            content, kind = "".join(f"data: {e}\n\n" for e in events).encode(), "text/event-stream"
        self.send_response_only(reply.status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        if reply.status == 401:
            self.send_header("WWW-Authenticate", "Bearer")
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _dispatch(self) -> Reply:
        body = self._body()
        url = urlsplit(self.path)
        handler = self.server.routes.get((self.command, url.path))
        if handler is None:
            raise Refusal(404, f"There is no {self.command} {url.path}.")
        return handler(Request(self.headers, dict(parse_qsl(url.query)), body))

    def _body(self) -> dict[str, Any]:
        declared = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not declared.isdecimal():
            self.close_connection = True
            raise Refusal(411, "Send a Content-Length.")
        if int(declared) > MAX_BODY_BYTES:
            self.close_connection = True
            raise Refusal(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes.")
        content = self.rfile.read(int(declared))
        if len(content) < int(declared):
            raise HangUp
        body = json.loads(content or b"{}")
        if not isinstance(body, dict):
            raise Refusal(400, "The body must be a JSON object.")
        return body

    def log_message(self, format: str, *args: Any) -> None:  # noqa: A002
        """The services' record files are the log."""
