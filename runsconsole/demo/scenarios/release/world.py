"""A small project with tests, in a git repository, and a late commit to its branch."""

from pathlib import Path
from typing import Any

from runsconsole.demo.sandbox.fleet import FIRST_VERSION, HOSTS
from runsconsole.demo.scenarios.git import commit, git

LATE_CHANGE = "Charge nothing for an empty basket"


def set_up(sandbox: str, folder: Path) -> dict[str, Any]:
    repository = folder / "webshop"
    commit(repository, "Charge for postage", _project("5", {20: 5}))
    git(repository, "update-ref", f"refs/tags/v{FIRST_VERSION}", "HEAD")
    free_from_50 = _project("0 if basket >= 50 else 5", {20: 5, 50: 0})
    commit(repository, "Send baskets of 50 or more free of charge", free_from_50)
    commit(repository, "Internal: ignore compiled files", {".gitignore": "__pycache__/\n"})
    return {
        "repository": str(repository),
        "version": "1.1.0",
        "previous": f"v{FIRST_VERSION}",
        "hosts": list(HOSTS),
        "notice_seconds": 0,
        "canary_seconds": 0,
    }


def move_branch(repository: Path) -> None:
    commit(repository, LATE_CHANGE, _project("5 if 0 < basket < 50 else 0", {0: 0, 20: 5, 50: 0}))


def _project(formula: str, cases: dict[int, int]) -> dict[str, str | None]:
    tests = ["import unittest", "from postage import postage", "", "class Test(unittest.TestCase):"]
    for basket, due in cases.items():
        tests.append(f"    def test_a_basket_of_{basket}(self):")
        tests.append(f"        self.assertEqual(postage({basket}), {due})")
    return {
        "postage.py": f"def postage(basket):\n    return {formula}\n",
        "test_postage.py": "\n".join(tests) + "\n",
    }
