"""What is kept of a reply."""

import base64
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from runsconsole.effects.redaction import redact

# A list of what is safe, since receivers hand out credentials under names of their own.
_KEPT = re.compile(
    r"content-type|date|etag|last-modified|location|retry-after|(x-)?(request|correlation)-id"
)
_SECRET_NAME = re.compile(r"auth(?!or$)|cookie|token|secret|password|api[-_]?key", re.IGNORECASE)
_USERINFO = re.compile(r"(?<=//)[^/?#]*@")


@dataclass(frozen=True)
class HttpResult:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    text: str = ""
    complete: bool = True
    """False if the body was cut short: by the receiver, the deadline or the size limit."""

    def json(self) -> Any:
        return json.loads(self.text)


def result_of(response: httpx.Response, body: bytes, complete: bool) -> HttpResult:
    secrets = _credentials(response.request)
    headers = {
        name: redact(_USERINFO.sub("", value), secrets)
        for name, value in response.headers.items()
        if _KEPT.fullmatch(name)
    }
    try:
        text = body.decode(response.charset_encoding or "utf-8", "replace")
    except (LookupError, ValueError):
        text = body.decode("utf-8", "replace")
    return HttpResult(response.status_code, headers, redact(text, secrets), complete)


def _credentials(request: httpx.Request) -> list[str]:
    found = [request.url.password, *request.extensions.get("secrets", ())]
    found += [value for name, value in request.url.params.items() if _SECRET_NAME.search(name)]
    for name, value in request.headers.items():
        if _SECRET_NAME.search(name):
            scheme, _, token = value.rpartition(" ")
            found.append(token)
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    found.append(base64.b64decode(token).decode().partition(":")[2])
    # Replacing a very short value would garble the body, and hide nothing worth hiding.
    return [secret for secret in found if len(secret) >= 6]
