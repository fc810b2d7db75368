"""Every route, with every role and with no login, against the table in access.txt."""

import re
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from django.contrib.auth.models import Group
from django.db import connection, transaction
from django.test import Client

from approvals.models import Role
from approvals.roles import grant
from runs.access import tokens
from runs.models.causes import Cause
from runs.models.states import State
from tests.runs.console.run.scenes import client_of
from tests.runs.console.whole import routes, tour
from tests.runs.console.whole.world import ESCAPED

TABLE = Path(__file__).with_name("access.txt")
# A token's time of last use and a row lock are no change.
_WRITE = re.compile(r'(INSERT INTO|UPDATE|DELETE FROM) "?runsconsole_(?!\w*token)')


class Visitor:
    def __init__(self, user):
        self.client = client_of(user) if user else Client()
        self.cookies = {name: cookie.value for name, cookie in self.client.cookies.items()}
        self.bearer = {"Authorization": f"Bearer {tokens.issue(user)[1]}"} if user else {}

    def send(self, method, address, body):
        """The response, and whether it changed a record. The change is then taken back."""
        changes = []

        def watch(execute, sql, params, many, context):
            result = execute(sql, params, many, context)
            if _WRITE.match(sql) and (sql.startswith("INSERT") or context["cursor"].rowcount):
                changes.append(sql)
            return result

        is_api = address.startswith("/api/")
        options = {"headers": self.bearer} if is_api else {}
        if method == "POST":
            options |= {"data": body, **({"content_type": "application/json"} if is_api else {})}
        self.client.cookies.clear()
        self.client.cookies.load(self.cookies)
        with transaction.atomic(), connection.execute_wrapper(watch):
            response = getattr(self.client, method.lower())(address, **options)
            response.getvalue()
            transaction.set_rollback(True)
        return response, bool(changes)


def visitors(engine, people):
    outsider, root = engine.user("outsider"), engine.user("root")
    grant(outsider, *Role.values, workflows=("another workflow",))
    outsider.is_staff = root.is_staff = root.is_superuser = True
    outsider.save()
    root.save()
    everyone = [None, engine.user("no role"), outsider, *people.values(), root]
    return [Visitor(user) for user in everyone]


def outcome(response, changed):
    if changed:
        return "DONE" if response.status_code < 400 else f"{response.status_code}+write"
    if urlsplit(response.get("Location", "")).path.endswith("/login/"):
        return "login"
    return str(response.status_code)


def table():
    lines = [line.split() for line in TABLE.read_text().splitlines() if line and line[0] != "#"]
    return {(method, route): cells for method, *cells, route in lines}


def check_markup(response, where):
    if response.get("Content-Type", "").startswith("text/html") and response.content:
        policy = response.get("Content-Security-Policy", "")
        assert "default-src 'none'" in policy, where
        assert "unsafe" not in policy, where
        assert "<img id=planted" not in response.text, where


def test_each_route_answers_each_person_as_the_table_says(world, engine, people):
    Group.objects.create(name="Accounts")
    everyone, found = visitors(engine, people), {}
    bodies, queries = routes.bodies(world), routes.queries(world)
    for route, address in routes.addresses(world).items():
        whole = f"{address}?{urlencode(queries.get(route, {}))}".rstrip("?")
        for method in ("GET", "POST"):
            answers = [each.send(method, whole, bodies.get(route, {})) for each in everyone]
            found[method, route] = [outcome(*answer) for answer in answers]
            for response, _ in answers:
                check_markup(response, route)
            to_outsider = answers[2][0].getvalue()
            if route == "/item/":  # "No item has the key" repeats the key that was asked for.
                to_outsider = to_outsider.replace(world.item.removesuffix(world.mark).encode(), b"")
            assert not re.search(rb"INV-\d|March|Settle order|Buy the", to_outsider), route
    expected = table()
    assert sorted(found) == sorted(expected), "Each route has two lines in access.txt."
    assert {line: cells for line, cells in found.items() if cells != expected[line]} == {}


def test_planted_markup_shows_as_text_in_every_state_and_at_every_blocker(world, people):
    assert {run.state for run in world.runs.values()} == set(State)
    assert {run.cause for run in world.runs.values()} == {"", *Cause}
    clients = {who: client_of(user) for who, user in people.items()}
    for name, (who, address) in (tour.full(world) | tour.variants(world)).items():
        response = clients[who].get(address)
        assert response.status_code == 200, name
        check_markup(response, name)
        assert ESCAPED in response.text, name
