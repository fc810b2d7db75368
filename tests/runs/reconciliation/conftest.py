from tests.runs.inbox.conftest import desk  # noqa: F401
from tests.runsconsole.commands.conftest import cli  # noqa: F401
