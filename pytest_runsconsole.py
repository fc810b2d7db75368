"""The pytest plugin of Runs Console.

Every pytest run in the environment loads this file. So it stands outside our packages, and imports
none of them, nor Django, until a test asks for a fixture.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from runs.drills.harness import Harness
    from runs.drills.report import Report


@pytest.fixture(scope="session")
def _runs_console_site(pytestconfig: pytest.Config) -> Iterator[bool]:
    """Sets Django up if nobody has. Yields whether pytest-django provides the database."""
    import django
    from django.apps import apps

    if apps.ready:
        yield pytestconfig.pluginmanager.has_plugin("django") and _has_test_environment()
        return
    with tempfile.TemporaryDirectory(prefix="runsconsole-", ignore_cleanup_errors=True) as home:
        from django.conf import settings

        with pytest.MonkeyPatch.context() as patch:
            if not (settings.configured or os.environ.get("DJANGO_SETTINGS_MODULE")):
                patch.setenv("DJANGO_SETTINGS_MODULE", "runsconsole.settings")
            for name, value in {"RUNSCONSOLE_HOME": home, "DATABASE_URL": ""}.items():
                patch.setenv(name, value)
            django.setup()
        yield False


def _has_test_environment() -> bool:
    """pytest-django gives Django an outbox only if it found settings when the session began."""
    from django.core import mail

    return hasattr(mail, "outbox")


@pytest.fixture
def runs_console(request: pytest.FixtureRequest, _runs_console_site: bool) -> Iterator[Harness]:
    """The real engine on an empty database: start runs, skip time, decide, signal and drill."""
    from django.test.utils import override_settings

    from runs.drills import scratch
    from runs.drills.harness import Harness

    if _runs_console_site:
        request.getfixturevalue("transactional_db")
    with ExitStack() as stack:
        folder = stack.enter_context(scratch.quiet_engine())
        if not _runs_console_site:
            stack.enter_context(override_settings(RUNSCONSOLE_HOME=folder))
            stack.enter_context(scratch.scratch_database(folder))
        yield Harness()


@pytest.fixture
def drill(runs_console: Harness) -> Callable[..., Report]:
    """`drill(workflow, input, sandbox=True).require_pass()`"""
    return runs_console.drill
