import uuid
from decimal import Decimal
from pathlib import Path
from typing import Literal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse, reverse_lazy
from pydantic import HttpUrl

from runs.models import Run
from runs.serialization.plain import readable
from runs.system.uploads import safe_name
from runsconsole import workflow
from tests.support.people import MARKUP, logged_in

START = reverse_lazy("runsconsole:start")


@pytest.fixture
def send(engine, settings, tmp_path):
    """Sends one and the same form, with any changes."""
    settings.RUNSCONSOLE_HOME = tmp_path

    @workflow("import", goal=MARKUP)
    def load(
        run,
        file: Path,
        limit: Decimal,
        extras: list[Path] | None = None,
        mode: Literal["fast", "slow"] = "fast",
        source: HttpUrl | None = None,
    ):
        return [
            file.name,
            file.read_text(),
            str(limit),
            mode,
            [p.read_text() for p in extras or ()],
        ]

    client, once = logged_in("operator", "import"), uuid.uuid4()

    def post(changes=(), content=b"a,b", by=client):
        file = SimpleUploadedFile("../März 1.csv", content)
        form = {"once": once, "input-file": file, "input-limit": "10.10", "auto": ["retry"]}
        return by.post(f"{START}?workflow=import", form | dict(changes))

    post.client, post.files = client, lambda: list(tmp_path.glob("uploads/*/*"))
    return post


def test_the_form_starts_a_run_with_typed_input_files_goal_and_allowed_actions(send, engine):
    extras = [SimpleUploadedFile("same.txt", text) for text in (b"one", b"two")]
    response = send({"input-extras": extras, "input-mode": "slow", "goal": "Close March"})

    run = engine.settle(Run.objects.get())
    assert response.url == reverse("runsconsole:run", args=[run.pk])
    assert readable(run.result) == ["März_1.csv", "a,b", "10.10", "slow", ["one", "two"]]
    assert (run.goal, run.auto, run.started_by) == ("Close March", ["retry"], send.client.user)


def test_a_form_that_is_sent_twice_starts_one_run(send):
    assert send().url == send().url
    changed = send(content=b"other")
    assert (Run.objects.count(), len(send.files())) == (1, 1)
    assert "Send it again for another" in changed.text
    assert send({"once": changed.context["options"]["once"].value()}, b"other").status_code == 302


@pytest.mark.parametrize(
    ("changes", "content", "cause"),
    [
        ({"input-limit": "much"}, b"a", "Enter a number"),
        ({"input-source": MARKUP}, b"a", "valid URL"),
        ({"input-file": "/a/path/on/the/server"}, b"a", "required"),
        ({}, b"", "file is empty"),
        ({}, b"a" * 2000, "over the limit of 0.001 MB"),
    ],
    ids=["number", "address", "path", "empty", "large"],
)
def test_bad_input_names_its_cause_and_keeps_nothing(send, settings, changes, content, cause):
    settings.RUNSCONSOLE_UPLOAD_MB = 0.001
    response = send(changes, content)
    assert (response.status_code, Run.objects.count(), send.files()) == (400, 0, [])
    assert cause in response.text
    assert MARKUP not in response.text


def test_looking_starts_nothing_and_only_operators_of_the_workflow_start(send):
    for page in (send.client.get(START), send.client.get(START, {"workflow": "import"})):
        assert "&lt;img" in page.text
    outsider = logged_in("operator", "other")
    assert "workflow=import" not in outsider.get(START).text
    assert {send(by=each).status_code for each in (outsider, logged_in("reviewer"))} == {403}
    assert (Run.objects.count(), send.files()) == (0, [])


def test_a_workflow_with_no_input_or_an_odd_one_has_a_form_too(engine):
    class Odd:
        pass

    def odd(run, thing: Odd = Odd(), **more):  # noqa: B008
        pass

    workflow("odd")(odd), workflow("a/b c")(lambda run: None)
    client = logged_in("operator")
    assert client.get(START, {"workflow": "odd"}).status_code == 200
    assert client.get(START, {"workflow": "absent"}).status_code == 404
    client.post(f"{START}?workflow=a/b+c", {"once": uuid.uuid4()})
    assert Run.objects.get().auto == []


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("..\\..\\a b.CSV", "a_b.CSV"),
        ("..", "upload"),
        ("-rf.txt", "rf.txt"),
        ("NUL.csv", "_NUL.csv"),
        ("a\0\u202e$(b).tar.gz", "a_b_.tar.gz"),
        ("é" * 200 + ".xlsx", "é" * 60 + ".xlsx"),
    ],
    ids=range(6),
)
def test_a_file_keeps_its_ending_under_a_safe_name(given, kept):
    assert safe_name(given) == kept
