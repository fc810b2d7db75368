"""What the pages need of a project: apps, middleware, templates, URLs and a login."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.shortcuts import resolve_url
from django.template import engines
from django.template.backends.django import DjangoTemplates
from django.urls import NoReverseMatch, Resolver404, resolve, reverse
from django.utils.module_loading import import_string

APPS = (
    "runsconsole.embedding",
    "django_htmx",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
)
MIDDLEWARE = (
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
)
CONTEXT_PROCESSORS = (
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
)


def check_apps(**_: Any) -> list[checks.CheckMessage]:
    found: list[checks.CheckMessage] = [
        checks.Error(f"Add {name!r} to INSTALLED_APPS.", id="runsconsole.E001")
        for name in APPS
        if not apps.is_installed(name)
    ]
    if apps.is_installed("runsconsole"):
        message = "The app 'runsconsole' brings commands such as start and worker into the project."
        hint = "Install 'runsconsole.embedding' instead, and use `manage.py runsconsole COMMAND`."
        found.append(checks.Warning(message, hint, id="runsconsole.W001"))
    return found


def check_middleware(**_: Any) -> list[checks.CheckMessage]:
    return [
        checks.Error(f"Add {name!r} to MIDDLEWARE.", id="runsconsole.E002")
        for name in MIDDLEWARE
        if not _has_subclass(settings.MIDDLEWARE, name)
    ]


def _has_subclass(paths: Iterable[str], wanted: str) -> bool:
    for path in paths:
        try:
            if path == wanted or issubclass(import_string(path), import_string(wanted)):
                return True
        except (ImportError, RuntimeError, TypeError):  # a function, or its app is missing
            continue
    return False


def check_templates(**_: Any) -> list[checks.CheckMessage]:
    for backend in engines.all():
        if isinstance(backend, DjangoTemplates) and "app_dir" in str(backend.engine.loaders):
            return [
                checks.Error(f"Add {name!r} to the context processors.", id="runsconsole.E004")
                for name in CONTEXT_PROCESSORS
                if name not in backend.engine.context_processors
            ]
    message = "TEMPLATES needs a DjangoTemplates backend with 'APP_DIRS': True."
    return [checks.Error(message, id="runsconsole.E003")]


def check_urls(**_: Any) -> list[checks.CheckMessage]:
    """Warnings, as a project may want the engine without the pages."""
    if not getattr(settings, "ROOT_URLCONF", None):
        return []
    try:
        reverse("runsconsole:api:api-root")
    except NoReverseMatch:
        message = "The console's pages and API are not in the project's URLs."
        hint = 'Add path("runs/", include("runs.urls")), inside no namespace of your own.'
        return [checks.Warning(message, hint, id="runsconsole.W002")]
    try:
        login = urlsplit(resolve_url(settings.LOGIN_URL))
        if not (login.netloc or settings.FORCE_SCRIPT_NAME):
            resolve(login.path)
    except (NoReverseMatch, Resolver404):
        message = f"LOGIN_URL is {settings.LOGIN_URL!r}, which is no page of this project."
        hint = "Name your login page there, or ours: 'runsconsole:login'."
        return [checks.Warning(message, hint, id="runsconsole.W003")]
    return []
