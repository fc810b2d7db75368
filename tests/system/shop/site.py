"""`examples/shop`, started by its one command and driven from outside."""

import hmac
import json
import re
from pathlib import Path

import httpx

from tests.support import free_port, wait_until
from tests.system.embedding.host import Host

SHOP = Path(__file__).resolve().parents[3] / "examples" / "shop"
MANAGE = SHOP / "manage.py"


class Shop(Host):
    def __init__(self, folder, *, database_url=None):
        super().__init__(folder, database_url=database_url)
        ports = {}
        while len(set(ports.values())) < 3:
            ports = {name: free_port() for name in ("PORT", "STRIPE_PORT", "CARRIER_PORT")}
        self.env |= {f"SHOP_{name}": str(port) for name, port in ports.items()}
        self.env |= {"SHOP_DATA": str(self.home), "SHOP_DATABASE_URL": database_url or ""}
        self.data, self.home = self.home, self.home / "runsconsole"
        self.url, self.stripe_url, self.carrier_url = (
            f"http://127.0.0.1:{port}" for port in ports.values()
        )
        # No connection is kept, so none can be closed under a request.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120, limits=limits)

    @property
    def sqlite_file(self):
        return self.data / "db.sqlite3"

    def manage(self, *arguments, **options):
        return self.cli(MANAGE, *arguments, **options)

    def serve(self, *options):
        self.server = self.spawn("-u", MANAGE, "serve", *options)
        wait_until(lambda: self.worker_pids() or self.server.poll() is not None, 280)
        assert self.server.poll() is None, self.logs()
        self.password = re.search(r"Password: (\w+)", self.server.log.read_text())[1]
        return self

    def worker_pids(self):
        return [int(pid) for pid in re.findall(r"process (\d+)\.", self.server.log.read_text())]

    def webhook(self, **event):
        body, secret = json.dumps(event).encode(), (self.data / "carrier-secret").read_bytes()
        signed = {"Signature": hmac.new(secret, body, "sha256").hexdigest()}
        return self.http.post("/webhooks/carrier/", content=body, headers=signed)

    def at_stripe(self, kind):
        headers = {"Authorization": "Bearer sk_test_judge"}
        page = self.http.get(f"{self.stripe_url}/v1/{kind}?limit=100000", headers=headers).json()
        assert not page["has_more"]
        return page["data"]

    def parcels(self):
        return self.http.get(f"{self.carrier_url}/parcels").json()

    def close(self):
        self.http.close()
        super().close()
