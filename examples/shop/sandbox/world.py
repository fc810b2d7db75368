"""Serves the payment provider and the carrier on loopback. Neither drops a repeated request."""

import asyncio
import pickle
import socket
import threading
from pathlib import Path
from typing import Any

from aiohttp import web
from django.conf import settings
from localstripe.resources import store
from localstripe.server import app as localstripe

from sandbox import carrier


def start(folder: Path | None = None) -> None:
    """For as long as this process lives. With a folder, both keep their records there."""
    store.dump_to_disk = lambda: None  # Its own file is shared by every localstripe on a machine.
    if folder:
        _keep(localstripe, store, folder / "stripe.pickle")
        _keep(carrier.app, carrier.parcels, folder / "carrier.pickle")
    loop = asyncio.new_event_loop()
    for app, port in ((localstripe, settings.STRIPE_PORT), (carrier.app, settings.CARRIER_PORT)):
        listener = socket.create_server(("127.0.0.1", port))
        runner = web.AppRunner(app, access_log=None)
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.SockSite(runner, listener).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()


def _keep(app: web.Application, records: Any, path: Path) -> None:
    async def save(request: web.Request, response: web.StreamResponse) -> None:
        if request.method != "GET":
            draft = path.with_suffix(".new")
            draft.write_bytes(pickle.dumps(dict(records)))
            draft.replace(path)

    if path.exists():
        records.update(pickle.loads(path.read_bytes()))  # noqa: S301 - only `save` writes it
    app.on_response_prepare.append(save)
