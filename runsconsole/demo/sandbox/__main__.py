"""Runs the sandbox services, and prints their address once they answer."""

import argparse
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from runsconsole.demo.sandbox.accounts import Accounts
from runsconsole.demo.sandbox.caldav import CalDav
from runsconsole.demo.sandbox.fleet import Fleet
from runsconsole.demo.sandbox.helpdesk import Helpdesk
from runsconsole.demo.sandbox.identity import Identity
from runsconsole.demo.sandbox.mail import Mail
from runsconsole.demo.sandbox.model import ScriptedModel
from runsconsole.demo.sandbox.routing import Reply, Routes, Service, mount
from runsconsole.demo.sandbox.server import Server
from runsconsole.demo.sandbox.shop import Shop

# Each takes the sandbox's folder, and is mounted under its name.
SERVICES: dict[str, Callable[[Path], Service]] = {
    "accounts": Accounts,
    "caldav": CalDav,
    "fleet": Fleet,
    "helpdesk": Helpdesk,
    "identity": Identity,
    "mail": Mail,
    "model": ScriptedModel,
    "shop": Shop,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m runsconsole.demo.sandbox", description=__doc__)
    parser.add_argument("--home", type=Path, required=True, help="records go in HOME/sandbox")
    parser.add_argument("--port", type=int, default=0, help="0, the default, takes a free one")
    options = parser.parse_args()
    routes: Routes = {("GET", "/"): lambda request: Reply({"services": list(SERVICES)})}
    try:
        for name, service in SERVICES.items():
            routes |= mount(name, service(options.home / "sandbox").routes())
        server = Server(options.port, routes)
    except (OSError, OverflowError, ValueError) as error:
        sys.exit(f"The sandbox cannot start on port {options.port} in {options.home}: {error}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)  # noqa: T201
        _wait_for_parent()


def _wait_for_parent() -> None:
    """A piped standard input closes when the parent dies, even by kill -9."""
    if sys.stdin is not None and stat.S_ISFIFO(os.fstat(0).st_mode):
        while os.read(0, 4096):
            pass
    else:
        threading.Event().wait()


if __name__ == "__main__":
    main()
