"""No page, hand-off or download keeps a claim that a later action has made false."""

import pytest

from ledger.models import Artifact, Effect
from runs import testing
from runs.handoff import as_markdown, handoff
from runs.maintenance.retention import prune
from runsconsole import Cancelled, FailClosed, Rejected, effect, workflow
from runsconsole.client import preview
from tests.runs.console.run.scenes import url, words
from tests.runs.console.run.test_run_page import says


def download(client, run, name="Report", **query):
    pk = Artifact.objects.of(run).current().get(name=name).pk
    file = client.get(url("download", run.pk, pk), query)
    return file["Content-Disposition"].split('"')[1], file.content.decode()


@pytest.mark.both_databases
def test_a_rolled_back_run_claims_no_work_and_no_result(engine, scenes, as_viewer):
    run = scenes.invoices(3)
    says(as_viewer, run, "Complete Download", "3 of 3 completed", "Result 3")
    assert download(as_viewer, run) == ("Report.txt", "March\n3 invoices posted\n")

    run = engine.recover(run, "roll_back")

    text = says(as_viewer, run, "It was rolled back", "Rolled back Download", "before the rollback")
    assert [c for c in ("Complete Download", "3 completed", "Result 3") if c in text] == []
    name, content = download(as_viewer, run)
    assert name == "ROLLED BACK - Report.txt"
    assert content.startswith("ROLLED BACK: The run was rolled back")
    assert download(as_viewer, run, exact="") == (name, "March\n3 invoices posted\n")
    assert words(as_viewer.get(url("ledger", run.pk))).count("Undone Before the rollback") == 3
    assert (
        b"".join(as_viewer.get(url("ledger_csv", run.pk)).streaming_content).count(b',"undone",')
        == 3
    )
    assert "3 of 3 done before the rollback" in words(as_viewer.get("/runs/"))
    said = handoff(run)
    assert (said["result"], said["artifacts"][0]["condition"]) == (None, "stale")
    assert "Result:" not in as_markdown(said)


def test_a_deliverable_names_an_item_that_was_skipped_in_doubt(engine, scenes, as_viewer):
    run = engine.recover(scenes.invoices(3, INV_2="lost"), "skip", items=["INV-2"])
    write = "“Post invoice to accounts: number INV-2, amount 120.50”"

    says(as_viewer, run, "Partial Download", "An operator skipped 1 item: INV-2.", "Partly done")
    name, content = download(as_viewer, run)
    assert name == "PARTIAL - Report.txt"
    assert f"May have happened, though it is not counted as done: {write}" in content

    engine.recover(run, "confirm_effect", result="2")

    content = download(as_viewer, run)[1]
    assert f"Happened, though its item was skipped: {write}" in content
    assert "May have happened" not in content


def test_what_rests_on_a_kept_source_is_stale_and_data_keeps_its_bytes(engine, as_viewer):
    prices = dict.fromkeys(map(str, range(30)), 1)

    @workflow("pricing")
    def pricing(run):
        known = run.assume("prices", lambda: dict(prices))
        run.each("Articles", ["0", "1"], lambda item, n: item.step("Price", known.get, n))
        run.sleep("Wait", 60)
        run.artifact("Prices.csv", "article,price\n", "deliverable")

    run = engine.run(pricing)
    prices.update(dict.fromkeys(prices, 2))
    testing.skip_time(61)
    says(as_viewer, run := engine.settle(run), "These are the first 12 changes.")
    assert "There are more changes." in as_markdown(handoff(run))

    run = engine.recover(run, "keep_frozen")

    says(as_viewer, run, "from a source that has changed", "Partly stale", "Stale Download")
    assert download(as_viewer, run, "Prices.csv") == ("STALE - Prices.csv", "article,price\n")


@pytest.fixture
def parent(engine, scenes):
    @workflow("month end")
    def month_end(run):
        count = run.child("Post them", "ledgering", count=1, memo="Salaries")
        run.artifact("Report", f"{count} posted", "deliverable")
        return count

    return engine.run(month_end)


def test_a_finished_run_says_that_its_child_was_rolled_back(engine, parent, as_viewer):
    engine.recover(parent.children.get(), "roll_back")

    says(as_viewer, parent, "part of its work was undone since", "1 child run, since rolled back")
    assert download(as_viewer, parent)[0] == "PARTLY UNDONE - Report.txt"


def test_a_rolled_back_run_lists_its_child_once(engine, parent, as_viewer):
    parent = engine.recover(parent, "roll_back")

    assert as_markdown(handoff(parent)).count("Post them") == 1
    steps = as_viewer.get(url("run", parent.pk)).context["steps"].rows
    assert [step.word for step in steps if step.name == "Post them"] == ["Was done"]


@pytest.mark.both_databases
def test_a_restarted_run_shows_what_its_successor_found_out(engine, scenes, as_operator):
    old = engine.recover(scenes.invoices(2, INV_2="lost"), "restart")
    new = old.restarts.get()
    text = says(as_operator, old, "It was restarted as a new run", "1 in doubt")
    assert "If you find it" not in text

    scenes.lookup_is_up = True
    assert engine.recover(new, "verify").state == "recovered"

    text = says(as_operator, old, "2 in place")
    assert "in doubt" not in text.split("Timeline")[0]
    assert handoff(old)["effects_in_doubt"] == []
    engine.recover(new, "roll_back")
    says(as_operator, old, "None in place")
    testing.skip_time(3 * 86400)
    assert prune(1).runs == 2


def test_three_tries_of_one_refused_write_are_one_write(engine, as_viewer):
    @effect("Send mail", describe="Mail to {to}")
    def mail(op, to):
        raise Rejected("550 No such mailbox.")

    run = engine.play(lambda run: run.effect("Mail", mail, "ana@example.org"))
    run = engine.recover(engine.recover(run, "retry"), "retry")
    assert Effect.objects.count() == 3

    assert "Send mail: 0 happened, 1 did not." in as_markdown(handoff(run))
    assert says(as_viewer, run, "3 attempts Did not happen").count("Did not happen") == 1
    ledger = words(as_viewer.get(url("ledger", run.pk)))
    assert ("Did not happen 1" in ledger, ledger.count("Mail to ana")) == (True, 1)
    first = Effect.objects.earliest("generation").key
    assert "(superseded)" in words(
        as_viewer.get(url("ledger", run.pk), {"show": "effects", "q": first})
    )


def test_a_list_that_is_cut_says_so(engine, as_viewer):
    def flow(run):
        for number in range(12):
            run.effect(f"Write {number}", effect(f"Kind {number}")(lambda op: None))

    run = engine.play(flow, budgets={f"budget {n}": 1 for n in range(21)})

    says(as_viewer, run, "10 of 12 kinds", "The ledger has the others", "These are the first 20.")


def test_a_parent_counts_the_writes_of_its_children(engine, scenes, parent, as_viewer):
    text = says(as_viewer, parent, "None of its own; in child runs, 1 in place")
    assert "None in place" not in text

    says(as_viewer, engine.recover(parent, "roll_back"), "None in place")


def test_a_preview_says_whose_deliverable_stops_being_true(engine, parent):
    lost = preview(str(parent.pk), "roll_back")["lost"]

    assert f"Marks a deliverable of the run {parent.children.get()} as no longer true." in lost


def test_items_that_a_saga_undid_are_not_counted_as_done(engine, books, as_viewer):
    post = books.effect()

    def flow(run):
        with run.saga():
            run.each("Parcels", "AB", lambda item, key: item.effect("Post", post, key))
            run.wait_for("delivered")

    run = engine.recover(engine.play(flow), "cancel")

    assert "2 completed" not in says(as_viewer, run, "2 done before a saga undid them")
    assert "Parcels: 2 of 2 done before a saga undid them" in words(as_viewer.get("/runs/"))


@pytest.mark.both_databases
def test_a_run_that_only_shared_writes_says_so(engine, books, as_viewer):
    post = books.effect(once=lambda value: f"pay:{value}")
    for name in ("maker", "sharer"):
        workflow(name)(lambda run: run.effect("Pay", post, "A"))
    _, run = engine.run("maker"), engine.run("sharer")

    says(as_viewer, run, "checkpoint Pay", "None of its own; 1 already made by another run")
    assert "Last safe checkpoint: Pay" in as_markdown(handoff(run))


@pytest.mark.both_databases
def test_a_cancelled_run_is_not_red_and_names_its_clean_up_apart(engine, books, as_viewer):
    post, mail = books.effect(), books.effect("Mail", undo=False)

    def parcel(item, key):
        try:
            with item.saga():
                item.effect("Post", post, key)
                item.wait_for("delivered")
        except Cancelled:
            item.effect("Tell", mail, key)
            raise

    run = engine.recover(engine.play(lambda run: run.each("Parcels", "A", parcel)), "cancel")

    assert run.summary.endswith(
        "1 write undone. Nothing from before the cancel is left in place. "
        "Written by its clean-up: Tell (A)."
    )
    for address in (url("run", run.pk), "/runs/"):
        assert 'idle">Cancelled' in as_viewer.get(address).text
    assert ' bad"' not in as_viewer.get(url("run", run.pk)).text


def test_a_saga_that_undid_nothing_says_so_in_words(engine, books):
    def flow(run):
        with run.saga():
            run.effect("Tell", books.effect("Mail", undo=False), "A")
            raise FailClosed("Lost.")

    assert engine.play(flow).summary.endswith("No write was undone. Still in place: Tell.")
