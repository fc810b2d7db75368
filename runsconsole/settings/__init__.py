"""Settings of the stand-alone site. Whatever differs between sites comes from the environment."""

from runsconsole.settings.database import database_settings
from runsconsole.settings.environment import data_folder, flag, text, words
from runsconsole.settings.logins import *  # noqa: F403
from runsconsole.settings.logs import *  # noqa: F403
from runsconsole.settings.production import production_settings
from runsconsole.settings.secret_key import secret_key
from runsconsole.settings.web import *  # noqa: F403

DEBUG = False
if flag("RUNSCONSOLE_PRODUCTION"):
    globals().update(production_settings())
else:
    DATA_FOLDER_KEY = None if text("RUNSCONSOLE_SECRET_KEY") else secret_key(data_folder())
    SECRET_KEY = DATA_FOLDER_KEY or text("RUNSCONSOLE_SECRET_KEY")
SECRET_KEY_FALLBACKS = words("RUNSCONSOLE_SECRET_KEY_FALLBACKS")

INSTALLED_APPS = [
    "runsconsole",
    "runs",
    "approvals",
    "ledger",
    "django_htmx",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]

DATABASES = {"default": database_settings(data_folder())}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Django storage holds ledger values, so no URL serves this folder.
MEDIA_ROOT = data_folder() / "files"

USE_TZ = True
TIME_ZONE = "UTC"

# Once the demo has run here, every command needs its workflows to read and advance its runs.
if (data_folder() / "demo" / "story.json").exists():
    RUNSCONSOLE_WORKFLOWS = [*words("RUNSCONSOLE_WORKFLOWS"), "runsconsole.demo.workflows"]

# A project that embeds the apps leaves this unset, and keeps its own Celery app.
RUNSCONSOLE_STANDALONE = True
