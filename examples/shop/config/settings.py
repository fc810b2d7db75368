"""Settings for trying the shop on your own machine."""

import os
import secrets
from decimal import Decimal
from pathlib import Path

import dj_database_url

DATA = Path(os.environ.get("SHOP_DATA", Path(__file__).resolve().parents[1] / ".data"))
DATA.mkdir(mode=0o700, parents=True, exist_ok=True)


def kept_secret(name: str, size: int = 32) -> str:
    path = DATA / name
    if not path.exists():
        path.write_text(secrets.token_hex(size))
    return path.read_text()


SECRET_KEY = kept_secret("secret-key")
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "config.urls"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "shop",
    "sandbox",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler", "level": "ERROR"}},
    "root": {"handlers": ["console"]},
}

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA / "db.sqlite3",
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "init_command": "PRAGMA journal_mode=WAL",
            "timeout": 60,
        },
        "TEST": {"NAME": DATA / "test.sqlite3"},  # A file, as branches run on threads.
    }
}
# Not DATABASE_URL, which your shell may have set for another project.
if url := os.environ.get("SHOP_DATABASE_URL"):
    DATABASES = {"default": dj_database_url.parse(url, conn_max_age=60)}

# Runs Console
INSTALLED_APPS += ["runsconsole.embedding", "runs", "approvals", "ledger", "django_htmx"]
RUNSCONSOLE_WORKFLOWS = ["shop.workflows"]
RUNSCONSOLE_HOME = DATA / "runsconsole"

# The shop
REVIEW_ABOVE = Decimal("500.00")
MONTHLY_PRICE = Decimal("19.00")

# The outside world. `manage.py serve` plays it, on these ports.
SHOP_PORT = int(os.environ.get("SHOP_PORT", "8000"))
STRIPE_PORT = int(os.environ.get("SHOP_STRIPE_PORT", "8420"))
CARRIER_PORT = int(os.environ.get("SHOP_CARRIER_PORT", "8421"))
STRIPE_URL = f"http://127.0.0.1:{STRIPE_PORT}"
STRIPE_KEY = "sk_test_sandbox"
CARRIER_URL = f"http://127.0.0.1:{CARRIER_PORT}"
CARRIER_SECRET = kept_secret("carrier-secret")
SANDBOX_PASSWORD = kept_secret("password", 6)
