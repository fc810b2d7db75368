import pytest

from runs.lifecycle.ownership import add_note, hand_over
from runs.recovery import queries
from runs.recovery.options import Request
from runs.recovery.service import options
from tests.support.statements import capturing_queries

MARKUP = '"><b id=planted>'


def addresses(run, bulk, text):
    ledger = f"/runs/{run.pk}/ledger/"
    return [
        *("/", "/?owner=@me", "/runs/", "/workers/", "/bulk/", f"/bulk/{bulk.pk}/"),
        *(f"/runs/?{name}={text}" for name in ("q", "item", "input")),
        *(f"/runs/{run.pk}/", ledger, f"{ledger}?show=effects", f"{ledger}?q={text}", "/reviews/"),
    ]


@pytest.mark.both_databases
def test_no_page_makes_more_queries_for_more_runs_or_items(desk, engine):
    def queries(size):
        numbers = [f"n{size}-{n}" for n in range(size)]
        desk.silent.update(numbers[1::2])
        batch = desk.batch(["shared", *numbers])
        for run in [batch, *desk.failing(*numbers[::2]), desk.batch(["shared"])]:
            hand_over(run.pk, engine.operator, engine.operator)
        bulk = desk.preview("repeat_effect")
        desk.confirm(bulk)
        desk.work()
        counts = []
        for url in addresses(batch, bulk, "shared"):
            with capturing_queries() as made:
                assert desk.operator.get(url).status_code == 200
            counts.append(len(made))
        return counts

    assert queries(2) == queries(8)


def test_markup_in_keys_errors_notes_reasons_and_filters_stays_text(desk, engine):
    desk.silent.add(MARKUP)
    run = desk.batch([MARKUP, f"{MARKUP}2"])
    desk.failing(f"{MARKUP}3")
    desk.runs("single", 1, goal=MARKUP)
    hand_over(run.pk, engine.operator, engine.user(MARKUP, "operator"), MARKUP)
    add_note(run.pk, engine.operator, MARKUP)
    preview, bulk = (desk.preview("repeat_effect", filter=f"q={MARKUP}") for _ in range(2))
    desk.confirm(bulk, reason=MARKUP)
    desk.work()

    for url in [*addresses(run, bulk, MARKUP), f"/bulk/{preview.pk}/"]:
        page = desk.operator.get(url).content.decode()
        assert "<b id=planted" not in page, url
        assert "&lt;b id=planted" in page or url in ("/workers/", "/?owner=@me"), url


def test_a_long_replay_is_counted_to_its_end_only_for_its_own_preview(desk, monkeypatch):
    monkeypatch.setattr(queries, "MANY", 2)
    desk.broken.add("4")
    run = desk.batch([1, 2, 3, 4])

    glance, preview = (options(run, Request(action))["replay"] for action in ("", "replay"))

    assert (glance.tier, glance.token) == (preview.tier, preview.token)
    assert glance.kept[1].startswith("At least 2 writes")
    assert preview.kept[1].startswith("3 writes")
