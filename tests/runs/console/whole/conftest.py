import pydantic_ai
import pytest

from tests.runs.console.whole.inspector import Inspector
from tests.runs.console.whole.world import World


@pytest.fixture
def long_lives():
    return None


@pytest.fixture
def world(engine, people, long_lives, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(pydantic_ai, "BANNER_ENABLED", False)
    settings.RUNSCONSOLE_HOME = str(tmp_path)
    return World(engine, long_lives=long_lives)


@pytest.fixture
def people(engine):
    admin = engine.user("admin", "admin")
    admin.is_staff = True
    admin.set_password("only for this test")
    admin.save()
    viewer = engine.user("viewer", "viewer")
    return {
        "viewer": viewer,
        "operator": engine.operator,
        "reviewer": engine.reviewer,
        "admin": admin,
    }


@pytest.fixture
def inspector(page, live_server, people, request):
    thorough = request.config.getoption("--every-variant")
    return Inspector(page, live_server.url, people, thorough)
