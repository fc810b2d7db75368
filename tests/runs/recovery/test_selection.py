"""A request finds a stop and its write by the name of either."""

import pytest

from ledger.models import Blocker


@pytest.mark.parametrize("action", ["override", "confirm_effect"])
@pytest.mark.parametrize("name", [{"step": "Post", "items": ("b",)}, {"step": "Post (b)"}])
def test_a_write_in_doubt_that_holds_up_a_rollback_is_settled_by_name(engine, books, name, action):
    post, landed = books.effect(lookup=False), action == "confirm_effect"
    (books.lose_reply if landed else books.lose_request)("b")

    def post_row(row, value):
        row.effect("Post", post, value)

    run = engine.play(lambda run: run.each("Rows", ["a", "b"], post_row))
    run = engine.recover(run, "roll_back")
    assert Blocker.objects.of(run).get().step == "Post (b)"

    run = engine.recover(run, action, **name, result='"b"' if landed else None)

    assert run.state == "failed_closed"
    assert sorted(books.reversed) == books.values == (["a", "b"] if landed else ["a"])
