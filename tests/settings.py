"""The site's own settings, cut off from the shell's configuration and given a throwaway folder."""

import atexit
import os
import shutil
import tempfile

from tests.support.environment import clean_environment

for _name in os.environ.keys() - clean_environment().keys() - {"DJANGO_SETTINGS_MODULE"}:
    del os.environ[_name]
os.environ["RUNSCONSOLE_HOME"] = _home = tempfile.mkdtemp(prefix="runsconsole-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)

from runsconsole.settings import *  # noqa: E402, F403
from runsconsole.settings import DATABASES  # noqa: E402

# A file rather than memory, so that threads share it and lock it as they do in production.
DATABASES["default"]["TEST"] = {"NAME": DATABASES["default"]["NAME"]}
# No test cuts the power, so none need wait for the drive. Sites keep the real setting.
DATABASES["default"]["DISPOSABLE"] = True
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# As if the key were given. Otherwise digests would depend on which tests have imported `Sensitive`.
DATA_FOLDER_KEY = None
