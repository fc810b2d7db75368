import io
import json
import logging
import ssl
from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.core.management import CommandError, call_command

from ledger.common import clock
from runs.authoring import credentials
from runs.models import Notice, NoticeGate
from runs.notices import channels, delivery, senders
from runs.starting import start
from runs.testing import work
from runsconsole import workflow
from tests.support.ports import free_port
from tests.support.waiting import wait_until


@pytest.fixture
def mailbox(tmp_path, monkeypatch):
    """A mail server that insists on TLS and a login."""
    authority, tls, letters = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))

    async def keep(server, session, envelope):
        letters.append(
            (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.SMTP))
        )
        return "250 OK"

    server = Controller(
        SimpleNamespace(handle_DATA=keep),
        hostname="127.0.0.1",
        port=free_port(),
        ready_timeout=60,
        tls_context=tls,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"p@ss"),
    )
    server.start()
    yield f"smtp+starttls://console:p%40ss@127.0.0.1:{server.port}", letters
    server.stop()


def test_a_storm_is_one_letter_by_cause_after_the_first(engine, settings, mailbox, later, held):
    address, letters = mailbox
    credentials.put("mail-server", address)
    to = ["ops@example.com", "night@example.com"]
    channel = {"email": to, "from": "runs@example.com", "smtp": {"credential": "mail-server"}}
    settings.RUNSCONSOLE_NOTICES = {"mail": channel | {"group": 600}}
    first = engine.run(held, why="Größe\r\nBcc: other@example.com")
    later()
    for _ in range(12):
        start(held)
    later()
    assert len(letters) == 1
    later(601)

    (recipients, one), (_, many) = letters
    assert (recipients, one["Bcc"]) == (to, None)
    assert (
        one["Subject"] == f"[Runs Console] 1 run needs a person: {first.title} ({first.short_id})"
    )
    assert "Größe Bcc: other@example.com" in one.get_content()
    assert "12 runs need a person: Held for a person" in many.get_content()
    assert "and 7 more" in many.get_content()


def test_without_a_server_of_its_own_mail_goes_through_django(db, settings, mailoutbox):
    settings.RUNSCONSOLE_NOTICES = {"mail": {"email": "ops@example.com", "from": "a@example.com"}}
    call_command("notices", "--test", "mail")
    assert [letter.to for letter in mailoutbox] == [["ops@example.com"]]


def test_a_refused_message_is_sent_again_unchanged_under_one_id(engine, hook, later, held):
    hook.status = 503
    engine.run(held)
    later()
    assert Notice.objects.get().error == "The receiver answered 503."
    hook.status = 204
    later(6), later(3600)
    assert len(hook.messages) >= 2
    assert len({(body, headers["webhook-id"]) for body, headers in hook.requests}) == 1
    assert Notice.objects.get().state == "sent"


def test_a_message_is_given_up_after_its_last_try_and_says_so(engine, hook, later, held):
    hook.status = 302
    engine.run(held)
    for seconds in (*delivery.RETRY_SECONDS, 86400):
        later(seconds + 1)
    call_command("notices", stdout=(out := io.StringIO()))
    assert len(hook.requests) == len(delivery.RETRY_SECONDS) + 1
    assert "1 failed. The receiver answered 302." in out.getvalue()


@pytest.mark.both_databases
def test_a_receiver_that_hangs_holds_up_no_run_and_no_other_worker(engine, hook, later, held):
    hook.may_answer.clear()
    engine.run(held)
    wait_until(lambda: hook.requests, 60)
    assert engine.run(workflow("quick")(lambda run: None)).state == "completed"
    delivery._deliver(channels.configured()["hook"])  # as another worker would
    assert len(hook.requests) == 1
    hook.may_answer.set()
    later()
    assert hook.events == ["needs_person", "finished"]


def test_a_message_whose_worker_died_is_sent_by_another(engine, hook, later, held, monkeypatch):
    def die(*_):
        raise SystemExit

    NoticeGate.objects.create(channel="hook", opens_at=clock.after(60))
    engine.run(held)
    clock.move(61)
    with monkeypatch.context() as patch:
        patch.setattr(senders, "send", die)
        with pytest.raises(SystemExit):
            delivery._deliver(channels.configured()["hook"])
    later(delivery.SENDING_SECONDS + 1)
    assert hook.events == ["needs_person"]


@pytest.mark.both_databases
def test_only_what_nobody_has_acted_on_is_escalated(engine, hook, later, held):
    hook.channel["after"] = 1800
    ignored, ended, retried = (engine.run(held) for _ in range(3))
    later(1000)
    engine.recover(ended, "terminate"), engine.recover(retried, "retry")
    assert hook.requests == []
    later(900), later(1000)

    first, second = hook.messages
    assert first["type"] == "runsconsole.escalation"
    assert (
        first["data"]["title"]
        == f"Nobody has acted yet: 1 run needs a person: {ignored.title} ({ignored.short_id})"
    )
    assert [each["run"] for each in second["data"]["notices"]] == [str(retried.pk)]


def test_apprise_delivers_and_no_address_or_secret_is_kept_or_logged(
    hook, later, held, caplog, settings
):
    for name in ("", "apprise", "urllib3", "httpx"):
        caplog.set_level(logging.DEBUG, name)
    chat = {"apprise": hook.url.replace("http:", "json:"), "group": 0}
    settings.RUNSCONSOLE_NOTICES = {"hook": hook.channel, "chat": chat}
    hook.status = 500
    start(held)
    later()
    kept = str(list(Notice.objects.values()))
    hook.status = 200
    later(3600)

    assert set(Notice.objects.values_list("state", flat=True)) == {"sent"}
    assert any("Two amounts." in json.loads(body).get("message", "") for body, _ in hook.requests)
    assert "Apprise could not deliver it." in caplog.text
    for private in ("private-path", "127.0.0.1", hook.channel["secret"][6:]):
        assert private not in kept + caplog.text


@pytest.mark.parametrize(
    ("secret", "cause"),
    [({"credential": "absent"}, "credential absent is missing"), ("whsec_AAAA", "24 bytes")],
)
def test_nothing_is_sent_without_a_proper_secret(hook, secret, cause):
    hook.channel["secret"] = secret
    with pytest.raises(CommandError, match=cause):
        call_command("notices", "--test", "hook")
    assert hook.requests == []


@pytest.mark.both_databases
def test_old_notices_are_forgotten(engine, hook, later, held):
    engine.run(held)
    later(), clock.move(31 * 86400), work()
    assert not Notice.objects.exists()
