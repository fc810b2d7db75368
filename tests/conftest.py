from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.fixtures.programs",
    "tests.support.fixtures.browser",
    "tests.support.fixtures.database",
    "tests.support.fixtures.sites",
    "tests.support.fixtures.engine",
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
