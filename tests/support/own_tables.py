"""A table of the project's own for transactions to write to. It keeps repeats."""

from django.contrib.sessions.models import Session
from django.utils import timezone
from django.utils.crypto import get_random_string

from runsconsole import transactional


def rows():
    return sorted(Session.objects.values_list("session_data", flat=True))


def insert(text: str) -> str:
    key = get_random_string(32)
    Session.objects.create(session_key=key, session_data=text, expire_date=timezone.now())
    return key


@transactional("Reserve")
def reserve(text: str) -> str:
    return insert(text)


@reserve.undo
def release(text: str, result: str) -> None:
    Session.objects.get(pk=result).delete()
    insert(f"released {text}")
