"""What RUNSCONSOLE_PRODUCTION=1 changes: the site is behind a proxy that ends TLS."""

from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from runsconsole.settings.environment import seconds, text, words

MIN_KEY_LENGTH = 50
_MAKE_ONE = "Make one with: openssl rand -hex 32"


def production_settings() -> dict[str, Any]:
    site = urlsplit(text("RUNSCONSOLE_URL"))
    key = _required_key()
    if site.scheme != "https" or not site.hostname:
        raise ImproperlyConfigured(
            "In production, RUNSCONSOLE_URL must be the console's address, "
            "such as https://runs.example.com."
        )
    host = f"[{site.hostname}]" if ":" in site.hostname else site.hostname
    return {
        "SECRET_KEY": key,
        "ALLOWED_HOSTS": [host, *words("RUNSCONSOLE_ALLOWED_HOSTS")],
        "CSRF_TRUSTED_ORIGINS": [f"https://{site.netloc}", *words("RUNSCONSOLE_CSRF_ORIGINS")],
        "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https"),
        "SECURE_SSL_REDIRECT": True,
        "SECURE_HSTS_SECONDS": int(seconds("RUNSCONSOLE_HSTS_SECONDS", 365 * 86400)),
        "SECURE_HSTS_INCLUDE_SUBDOMAINS": True,
        "SECURE_HSTS_PRELOAD": True,
        "SESSION_COOKIE_SECURE": True,
        "CSRF_COOKIE_SECURE": True,
    }


def _required_key() -> str:
    key = text("RUNSCONSOLE_SECRET_KEY")
    if not key:
        raise ImproperlyConfigured(f"Production needs RUNSCONSOLE_SECRET_KEY. {_MAKE_ONE}")
    if len(key) < MIN_KEY_LENGTH or len(set(key)) < 5:
        raise ImproperlyConfigured(
            f"RUNSCONSOLE_SECRET_KEY needs {MIN_KEY_LENGTH} or more random characters. {_MAKE_ONE}"
        )
    return key
