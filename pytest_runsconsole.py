"""The pytest plugin of Runs Console.

Every pytest run in the environment loads this file. So it stands outside our packages, and imports
none of them, nor Django, until a test asks for a fixture.
"""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from runs.drills.harness import Harness
    from runs.drills.report import Report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Where pytest-django has settings, use its database. It looks for this name as it collects."""
    conf = sys.modules.get("django.conf")
    if config.pluginmanager.has_plugin("django") and conf and conf.settings.configured:
        for item in items:
            names = getattr(item, "fixturenames", [])
            if "runs_console" in names and "transactional_db" not in names:
                names.insert(names.index("runs_console"), "transactional_db")


@pytest.fixture(scope="session")
def _runs_console_site() -> Iterator[None]:
    """Sets Django up if nobody has."""
    import django
    from django.apps import apps

    if apps.ready:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="runsconsole-", ignore_cleanup_errors=True) as home:
        from django.conf import settings

        with pytest.MonkeyPatch.context() as patch:
            if not (settings.configured or os.environ.get("DJANGO_SETTINGS_MODULE")):
                patch.setenv("DJANGO_SETTINGS_MODULE", "runsconsole.settings")
            for name, value in {"RUNSCONSOLE_HOME": home, "DATABASE_URL": ""}.items():
                patch.setenv(name, value)
            django.setup()
        yield


@pytest.fixture
def runs_console(request: pytest.FixtureRequest, _runs_console_site: None) -> Iterator[Harness]:
    """The real engine on an empty database: start runs, skip time, decide, signal and drill."""
    from django.test.utils import override_settings

    from runs.drills import scratch
    from runs.drills.harness import Harness

    provided = "transactional_db" in request.fixturenames
    if provided:
        request.getfixturevalue("transactional_db")
    with ExitStack() as stack:
        folder = stack.enter_context(scratch.quiet_engine())
        if not provided:
            stack.enter_context(override_settings(RUNSCONSOLE_HOME=folder))
            stack.enter_context(scratch.scratch_database(folder))
        yield Harness()


@pytest.fixture
def drill(runs_console: Harness) -> Callable[..., Report]:
    """`drill(workflow, input, sandbox=True).require_pass()`"""
    return runs_console.drill
