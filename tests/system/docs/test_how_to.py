"""The how-to pages' samples, taken further than to their first wait."""

import hmac
import json
import sys
import types

import pytest
from django.contrib.auth.models import User

from runs import testing
from runs.authoring.workflows import registry
from runs.lifecycle.finders import find_run
from runsconsole import client
from tests.system.docs.samples import blocks

MONTH = 30 * 86400


@pytest.fixture
def sample_of(engine, monkeypatch):
    def load(page):
        module = types.ModuleType("sample")
        monkeypatch.setitem(sys.modules, "sample", module)
        exec(blocks(f"docs/{page}.md")[0].code, vars(module))
        return module

    known = set(registry)
    yield load
    for name in registry.keys() - known:
        del registry[name]


def test_the_webhook_takes_early_repeated_and_late_deliveries(sample_of, settings, rf):
    sample, settings.CARRIER_SECRET = sample_of("webhooks"), "shared"

    def deliver(event_id, secret=b"shared"):
        body = json.dumps({"id": event_id, "order": 7, "type": "delivered", "signed_by": "Ann"})
        signed = {"Signature": hmac.new(secret, body.encode(), "sha256").hexdigest()}
        request = rf.post("/", body, content_type="application/json", headers=signed)
        return sample.carrier_webhook(request).status_code

    assert (deliver("evt_1", b"guess"), deliver("evt_1")) == (403, 404)
    sample.send_off(7)
    assert (deliver("evt_1"), deliver("evt_1")) == (202, 202)
    testing.work()

    assert client.result("key:order-7") == "signed for by Ann"
    assert (deliver("evt_1"), deliver("evt_2")) == (202, 200)


def test_the_subscription_bills_each_month_until_it_is_ended(sample_of):
    sample = sample_of("long-lived-runs")
    first = client.start(sample.subscription, key="ann")
    testing.work()
    client.signal("key:ann", "plan", "plus")
    testing.skip_time(MONTH)

    assert client.show("key:ann")["published"] == {"paid": 2}
    client.signal(first, "quit")
    testing.skip_time(MONTH)
    assert client.result(first) == 2
    assert list(sample.charges.values()) == ["ann, month 1, basic", "ann, month 2, plus"]


def test_the_account_is_opened_once_and_closed_by_a_rollback(sample_of, engine):
    sample = sample_of("own-tables")
    first, second = engine.run(sample.sign_up), engine.run(sample.sign_up)
    assert second.cause == "rejected"

    engine.recover(find_run(first.pk), "roll_back")

    assert not User.objects.get(email="ann@example.com").is_active
