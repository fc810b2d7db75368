"""The receiver's client, which all the programs share."""

import json
import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen

URL = os.environ["KILLS_RECEIVER"]
INVOICES = range(int(os.environ["KILLS_WRITES"]))
TIMEOUT = float(os.environ["KILLS_TIMEOUT"])


def key_of(number):
    return f"invoice:{number}"


def post(key, number):
    request = Request(URL, json.dumps(number).encode(), {"Idempotency-Key": key})
    with urlopen(request, timeout=TIMEOUT) as reply:
        return json.load(reply)["id"]


def find(key):
    """The id of the posting with this key, or None."""
    try:
        with urlopen(f"{URL}?key={key}", timeout=TIMEOUT) as reply:
            return json.load(reply)["id"]
    except HTTPError as error:
        if error.code != 404:
            raise
        return None


def post_invoice(number, *, look_first):
    key = key_of(number)
    return (look_first and find(key)) or post(key, number)
