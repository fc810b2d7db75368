"""The console as a WSGI application."""

import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "runsconsole.settings")

application = get_wsgi_application()

# Load every view, then spare the collector all that is loaded: a full collection would otherwise
# add some 30 ms to one request in ten.
reverse("runsconsole:inbox")
gc.freeze()
