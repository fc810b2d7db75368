"""Radicale, a real CalDAV server, on a port of its own, with the faults of the other services."""

import logging
import threading
from collections.abc import Iterable
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from runsconsole.demo.sandbox.routing import HangUp, Refusal, Reply, Request, Routes
from runsconsole.demo.sandbox.switchboard import Switchboard


class CalDav:
    """Radicale is optional and slow to load, so it starts when its address is first asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "calendars"
        self._faults = Switchboard()
        self._starting = threading.Lock()
        self._port = 0

    def routes(self) -> Routes:
        return {("GET", "/port"): self._where, **self._faults.routes()}

    def _where(self, request: Request) -> Reply:
        with self._starting:
            self._port = self._port or self._start()
        return Reply(self._port)

    def _start(self) -> int:
        try:
            from radicale import config
            from radicale.app import Application
        except ImportError:
            raise Refusal(501, "Radicale is not installed: install runs-console[demo].") from None
        # Its warnings, of having no passwords and no folder yet, would land in the demo's terminal.
        logging.getLogger("radicale").setLevel(logging.ERROR)
        settings = config.load()
        storage = {"filesystem_folder": str(self._folder)}
        settings.update({"auth": {"type": "none"}, "storage": storage}, "the sandbox")
        self._radicale = Application(settings)
        server = _Server(("127.0.0.1", 0), _Handler)
        server.set_app(self._serve)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port

    def _serve(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        """Faults apply to PUT; their subject is the calendar's name."""
        body: list[bytes] = []

        def commit() -> Reply:
            body.extend(self._radicale(environ, start_response))
            return Reply(None)

        if environ["REQUEST_METHOD"] != "PUT":
            commit()
            return body
        try:
            self._faults.write(Path(environ["PATH_INFO"]).parent.name, commit)
        except HangUp:
            raise ConnectionAbortedError from None  # wsgiref then closes without a word.
        except Refusal as refusal:
            start_response(f"{refusal.status} Refused", [])
        return body


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def server_bind(self) -> None:
        # HTTPServer would look up its own name, which stalls where DNS does.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = "127.0.0.1", self.server_address[1]
        self.setup_environ()


class _Handler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:  # noqa: A002
        """The calendars are the log."""
