"""How people log in: with a password and, if a provider is named, through OpenID Connect."""

from importlib.util import find_spec

from django.core.exceptions import ImproperlyConfigured

from runsconsole.settings.environment import seconds, text

AUTHENTICATION_BACKENDS = ["runsconsole.logins.throttling.ThrottledBackend"]
SESSION_COOKIE_AGE = int(seconds("RUNSCONSOLE_SESSION_SECONDS", 14 * 86400))

if text("RUNSCONSOLE_OIDC_ISSUER"):
    if not find_spec("mozilla_django_oidc"):
        raise ImproperlyConfigured("OpenID Connect needs the extra: install runs-console[oidc].")
    for _name in ("RUNSCONSOLE_OIDC_CLIENT_ID", "RUNSCONSOLE_OIDC_CLIENT_SECRET"):
        if not text(_name):
            raise ImproperlyConfigured(f"With RUNSCONSOLE_OIDC_ISSUER, set {_name} too.")
    AUTHENTICATION_BACKENDS.append("runsconsole.logins.oidc.ProviderBackend")
