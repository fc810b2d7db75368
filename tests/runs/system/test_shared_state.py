"""Credentials and uploads reach a worker whose data folder is not the console's."""

import io
import json
import shutil
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from ledger.common import clock
from ledger.common.settings import conf
from ledger.errors import Refused
from ledger.models import Credential
from runs import starting
from runs.authoring import credentials
from runs.maintenance import cleanup
from runs.models import UploadPart
from runs.serialization.plain import readable
from runs.system import uploads
from runsconsole import Sensitive, workflow

pytestmark = pytest.mark.both_databases
TOKEN = "entered-in-the-console"
CONTENT = bytes(range(256)) * 9000


@pytest.fixture
def move_to(settings, tmp_path):
    def host(name):
        settings.RUNSCONSOLE_HOME = tmp_path / name
        return tmp_path / name

    host("web")
    return host


def test_an_entered_credential_is_encrypted_and_is_read_on_any_host_and_thread(engine, move_to):
    async def in_a_loop(token):
        credentials.store.forget()
        return token.reveal() == TOKEN

    def flow(run):
        token = run.secret("bank")
        return run.each(
            "Items", [1, 2], lambda item, _: item.step("Use", in_a_loop, token), parallel=2
        )

    credentials.put("bank", TOKEN)
    credentials.put("same", TOKEN)
    move_to("worker")

    assert readable(engine.play(flow).result) == [True, True]
    stored = list(Credential.objects.values_list("sealed", flat=True))
    assert (TOKEN in repr(stored), len(set(stored))) == (False, 2)


def test_a_credential_s_file_from_an_earlier_release_opens_until_a_value_is_entered(
    engine, move_to
):
    folder = move_to("web") / "credentials"
    folder.mkdir(parents=True)
    (folder / "bank").write_text(json.dumps({"value": "from-the-file", "expires_at": None}))
    credentials.store.forget()
    assert credentials.read("bank") == "from-the-file"

    credentials.put("bank", TOKEN)
    assert credentials.read("bank") == TOKEN

    call_command("credential", "bank", "--remove", stdout=io.StringIO())
    assert credentials.read("bank") == "from-the-file"


def test_a_credential_outlives_a_change_of_key_and_says_when_its_key_is_lost(engine, settings):
    settings.RUNSCONSOLE_FIELD_KEY = "first"
    credentials.put("bank", TOKEN)
    settings.RUNSCONSOLE_FIELD_KEY = "second"
    with pytest.raises(credentials.CredentialUnavailable, match="FIELD_KEY_FALLBACKS"):
        credentials.read("bank")

    settings.RUNSCONSOLE_FIELD_KEY_FALLBACKS = "first"
    call_command("sealaudit", stdout=io.StringIO())
    settings.RUNSCONSOLE_FIELD_KEY_FALLBACKS = ""

    assert credentials.read("bank") == TOKEN


def upload_and_start(flow, content=CONTENT):
    file = SimpleUploadedFile("ledger.csv", content)
    path = uploads.path_for(file, "a start key")
    with uploads.kept({path: file}):
        return path, starting.start(flow, {"file": path})


def plain(run, file: Path):
    return [str(file), run.step("Read", lambda: file.read_bytes() == CONTENT)]


def marked(run, file: Annotated[Path, Sensitive]):
    return ["", run.step("Read", lambda: file.read_bytes() == CONTENT)]


@pytest.mark.parametrize("fn", [plain, marked])
def test_an_upload_is_at_its_path_on_a_host_that_never_had_it(engine, move_to, fn):
    path, run = upload_and_start(engine.deploy(fn))
    shutil.rmtree(move_to("web"))
    move_to("worker")

    assert readable(engine.settle(run).result) == [str(path) if fn is plain else "", True]


def test_an_upload_goes_to_the_worker_s_own_folder_where_its_path_cannot_be_made(engine, move_to):
    _, run = upload_and_start(engine.deploy(plain))
    shutil.rmtree(web := move_to("web"))
    web.touch()
    home = move_to("worker")

    path, is_whole = readable(engine.settle(run).result)
    assert (Path(path).is_relative_to(home), is_whole) == (True, True)


def test_an_upload_is_the_same_argument_in_each_worker_s_own_folder(engine, books, move_to):
    send = books.effect("Send")

    def send_twice(run, file: Path):
        kept = run.effect("Send", send, file)
        run.sleep("Wait", 5)
        return kept.is_relative_to(conf.home) and kept.read_bytes() == CONTENT

    _, run = upload_and_start(engine.deploy(send_twice))
    shutil.rmtree(web := move_to("web"))
    web.touch()
    first = move_to("one worker")
    engine.settle(run)
    shutil.rmtree(first)
    move_to("another")

    assert (engine.after(6, run).result, len(books.values)) == ("true", 1)


def test_an_input_cannot_have_an_upload_written_to_a_path_of_its_choice(engine, move_to, tmp_path):
    path, _ = upload_and_start(engine.deploy(plain))
    chosen = tmp_path / "elsewhere" / path.relative_to(tmp_path / "web")

    engine.run("under test", file=chosen)

    assert not chosen.exists()


def test_an_upload_is_deleted_if_its_run_is_refused_or_no_input_names_it(engine, move_to):
    with pytest.raises(Refused):
        upload_and_start(workflow("takes nothing")(lambda run: None), b"")
    assert not UploadPart.objects.exists()

    _, run = upload_and_start(engine.deploy(plain))
    move_to("worker")
    later = clock.now() + timedelta(days=1)
    assert cleanup.prune_uploads(later, set(), dry_run=False) == 0
    assert cleanup.prune_uploads(later, {run.pk}, dry_run=False) == 1
    assert not UploadPart.objects.exists()
