import gc

import pytest
from django.db.models.signals import pre_save
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.fixtures.programs",
    "tests.support.fixtures.browser",
    "tests.support.fixtures.database",
    "tests.support.fixtures.sites",
    "tests.support.fixtures.engine",
    "tests.support.fixtures.sweeps",
    "tests.support.fixtures.order",
]

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--database",
        choices=["sqlite", "postgres"],
        default="sqlite",
        help="what in-process tests run on; the session starts its own PostgreSQL",
    )
    parser.addoption(
        "--every-variant",
        action="store_true",
        help="run axe on the page of every blocker, action and request, not one of each template",
    )
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays for the session, so the garbage collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_collection_modifyitems(config, items):
    """Leave out the long tests, but for those whose file is named on the command line."""
    if config.getoption("--long"):
        return
    named = {(config.invocation_params.dir / each.partition("::")[0]) for each in config.args}
    left_out = {i for i in items if i.get_closest_marker("long") and i.path not in named}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [each for each in items if each not in left_out]


@pytest.fixture(autouse=True, scope="session")
def blockers_fit_their_causes():
    """Whatever a test stops at, its detail has only the keys of the type that its cause names."""
    from ledger.models import Blocker
    from runs.models.causes import Cause

    def check(instance, **_):
        known = Cause(instance.cause).info.detail.__annotations__
        assert instance.detail.keys() <= known.keys(), (instance.cause, instance.detail)

    pre_save.connect(check, Blocker, weak=False)
