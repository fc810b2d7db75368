import pytest
from django.apps import apps

from ledger.common import clock
from ledger.models import AuditEvent
from runs.authoring import credentials
from runs.inbox.groups import headline, wording
from runs.lifecycle.ownership import hand_over
from runs.models import Bulk, Worker
from runs.models.causes import Cause
from runs.search.query import Search
from runs.starting import start
from runsconsole import Rejected, effect, workflow
from tests.runs.inbox.reading import words

TOKEN = "tok-of-the-inbox-test"


def renew(client, value=TOKEN):
    return client.post("/credential/", {"name": "accounts-token", "value": value}, follow=True)


@pytest.mark.both_databases
@pytest.mark.parametrize("front", [2, 300], ids=["behind many others", "among few"])
def test_runs_are_grouped_by_cause_with_the_longest_wait_first(desk, engine, monkeypatch, front):
    monkeypatch.setattr("runs.inbox.groups._FRONT", front)
    first = desk.runs("guarded", 1, 2, 3, 4)
    (failing,) = desk.failing(5)
    desk.runs("also-guarded", 6)
    desk.runs("single", 7)
    hand_over(failing.pk, engine.operator, engine.operator)

    groups = desk.operator.get("/").context["inbox"].groups

    assert list(map(str, groups)) == [
        "5 runs wait on the credential accounts-token",
        "1 run met an error in Check",
    ]
    assert [group.oldest for group in groups] == [first[:3], [failing]]
    assert [Search(engine.operator, group.filter).total for group in groups] == [5, 1]
    assert [str(g) for g in desk.operator.get("/?owner=@me").context["inbox"].groups] == [
        "1 run met an error in Check"
    ]


@pytest.mark.both_databases
def test_a_lookup_is_offered_only_for_a_write_that_has_one(desk, engine):
    @effect("Book the room")
    def book(op):
        raise TimeoutError

    book.verify(lambda op: None)
    with_lookup = engine.run(workflow("booking")(lambda run: run.effect("Book", book)))
    (without,) = desk.in_doubt(1)

    def offered():
        groups = desk.operator.get("/").context["inbox"].groups
        return {group.subject: group.wording.actions for group in groups}

    assert offered() == {
        "Book the room": ("verify", "repeat_effect"),
        "Post invoice": ("repeat_effect",),
    }
    page = desk.operator.get("/?workflow=single")
    assert "Look up the write" not in words(page)
    assert "this write has no lookup" in words(page)
    assert f"/runs/{without.pk}/actions/confirm_effect/" in page.text

    engine.recover(without, "terminate")
    assert "verify" not in offered()[""]
    engine.recover(with_lookup, "terminate")
    assert "verify" in offered()[""]


def test_a_lone_question_is_answered_from_the_inbox_by_an_operator(desk, engine):
    asking = workflow("asking")(lambda run: run.ask("Colour", str))
    link = f"/runs/{engine.run(asking).pk}/actions/answer/"

    assert link in desk.operator.get("/").text
    assert link not in desk.reviewer.get("/").text
    engine.run(asking)
    assert "/actions/answer/" not in desk.operator.get("/").text


@pytest.mark.parametrize("count", [1, 1200])
def test_every_cause_reads_as_a_sentence(count):
    for cause in Cause:
        for subject in ("", "a|{b}"):
            said = "".join(headline(wording(cause), count, subject))
            assert said.startswith("1 run " if count == 1 else "1,200 runs ")
            assert not set("{}|") & set(said.replace(subject, ""))


def test_the_inbox_says_when_it_is_empty_and_when_no_worker_is_alive(desk):
    assert "No runs yet" in words(desk.operator.get("/"))
    desk.runs("single", 1)
    assert "Nothing needs a person" in words(desk.operator.get("/"))
    assert "No worker is alive" not in words(desk.operator.get("/"))
    Worker.objects.all().delete()
    assert "No worker is alive" in words(desk.operator.get("/"))


@pytest.mark.both_databases
def test_a_renewed_credential_resumes_its_runs_and_is_audited_by_name_alone(desk, engine):
    runs = desk.runs("guarded", 1, 2, auto="none") + desk.runs("guarded", 3, 4)
    engine.recover(runs[3], "pause")

    page = renew(desk.operator, f" {TOKEN}\n")
    desk.work()

    assert desk.states(runs) == ["recovered"] * 3 + ["paused"]
    assert sorted(desk.posted) == ["1", "2", "3"]
    assert credentials.read("accounts-token") == TOKEN
    events = AuditEvent.objects.filter(kind="credential").values_list("actor", "message")
    assert list(events) == [("operator", "Renewed the credential accounts-token.")] * 4
    tables = [list(model._default_manager.values()) for model in apps.get_models()]
    assert TOKEN not in repr(tables) + page.content.decode()
    assert "<credential" not in repr(tables)  # it never came near a table to be scrubbed


def test_a_credential_is_not_renewed_by_get_twice_or_without_the_role_for_all_its_users(desk):
    desk.runs("guarded", 1)
    desk.runs("also-guarded", 2)

    assert desk.operator.get("/credential/").status_code == 405
    assert renew(desk.reviewer).status_code == 403
    assert renew(desk.person("limited", "operator", only="guarded")).status_code == 403
    assert "has 1 to 65,536 characters" in words(renew(desk.operator, " "))
    assert not Bulk.objects.exists()
    assert not credentials.fingerprint("accounts-token")
    assert "Save and resume" not in words(desk.reviewer.get("/"))

    renew(desk.operator)
    desk.work()
    assert "No run waits on the credential" in words(renew(desk.operator, "another-value"))
    assert credentials.read("accounts-token") == TOKEN


def test_the_workers_page_tells_the_living_from_the_silent_and_the_dead(desk, engine):

    assert "No worker has started yet" in words(desk.operator.get("/workers/"))
    run = start("single", {"number": "1"})
    engine.crash("after_intent")
    for name, age in [("fresh", 0), ("frozen", 3600)]:
        seen = clock.after(-age)
        Worker.objects.create(name=name, host="h", pid=1, started_at=seen, seen_at=seen)

    posts = desk.operator.get("/workers/").context["posts"]

    assert [(post.status, post.holds) for post in posts] == [
        ("alive", []),
        ("dead", [run]),
        ("silent", []),
    ]
    assert run.short_id not in words(
        desk.person("limited", "viewer", only="other").get("/workers/")
    )


def test_advice_names_a_skip_only_where_there_is_one(desk, engine, books):
    post = books.effect()
    books.fail(Rejected("no"), Rejected("no"))
    alone = engine.play(lambda run: run.effect("Post", post, "A"))
    assert "Mend the cause and retry." in words(desk.operator.get("/"))
    assert not engine.options(alone)["skip"].available

    engine.play(lambda run: run.each("Rows", "B", lambda item, n: item.effect("Post", post, n)))

    assert "Mend the cause and retry, or skip." in words(desk.operator.get("/"))


def test_a_write_in_doubt_is_named_after_its_run_has_ended(desk, engine, books):
    post = books.effect(lookup=False, describe="Post {value}")
    books.lose_reply()
    engine.recover(engine.play(lambda run: run.effect("Post", post, "INV-7")), "terminate")

    assert "“Post INV-7” may have happened." in words(desk.operator.get("/"))
