"""aiosmtpd, a real SMTP server, on a port of its own. It keeps each message and passes none on."""

import asyncio
import threading
from email import message_from_bytes, policy
from pathlib import Path
from typing import Any

from runsconsole.demo.sandbox.records import RecordFile
from runsconsole.demo.sandbox.routing import HangUp, Refusal, Reply, Request, Routes
from runsconsole.demo.sandbox.switchboard import Switchboard


class Mail:
    """aiosmtpd is optional, so it starts when its address is first asked for."""

    def __init__(self, folder: Path) -> None:
        self._messages = RecordFile(folder / "messages.jsonl")
        self._faults = Switchboard()
        self._starting = threading.Lock()
        self._port = 0

    def routes(self) -> Routes:
        return {
            ("GET", "/port"): self._where,
            ("GET", "/messages"): lambda _: Reply(self._messages.all()),
            **self._faults.routes(),
        }

    def _where(self, request: Request) -> Reply:
        with self._starting:
            self._port = self._port or self._start()
        return Reply(self._port)

    def _start(self) -> int:
        try:
            from aiosmtpd.smtp import SMTP
        except ImportError:
            raise Refusal(501, "aiosmtpd is not installed: install runs-console[demo].") from None
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(
            loop.create_server(lambda: SMTP(self, hostname="sandbox", loop=loop), "127.0.0.1", 0)
        )
        threading.Thread(target=loop.run_forever, daemon=True).start()
        return int(server.sockets[0].getsockname()[1])

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:  # noqa: N802
        """A fault's subject is the first recipient."""
        message = message_from_bytes(envelope.content, policy=policy.default)
        fields = {"to": envelope.rcpt_tos, "subject": str(message["Subject"])}

        def commit() -> Reply:
            return Reply(self._messages.append(str(message["Message-ID"]), fields))

        try:
            await asyncio.to_thread(self._faults.write, envelope.rcpt_tos[0], commit)
        except HangUp:
            server.transport.abort()
        except Refusal:
            return "554 Refused"
        return "250 Accepted"
