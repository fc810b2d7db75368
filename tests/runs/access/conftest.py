import pytest
from django.contrib.auth.models import User
from django.test import Client

from approvals.roles import grant
from ledger.models import AdminEvent


@pytest.fixture
def person(engine):
    """Adds an account with a password. Its logged-in client has it as `user`."""

    def add(name, *roles, workflows=("",), **fields):
        user = User.objects.create_user(name, password="first password", **fields)
        grant(user, *roles, workflows=workflows)
        client = Client()
        client.force_login(user)
        client.user = user
        return client

    return add


@pytest.fixture
def admin(person):
    return person("admin", "admin", is_staff=True)


@pytest.fixture
def news():
    """The admin events since the last call."""
    seen = [0]

    def read():
        events = list(AdminEvent.objects.filter(number__gt=seen[0]).order_by("number"))
        seen[0] = events[-1].number if events else seen[0]
        return [str(event) for event in events]

    return read
