"""What a busy installation has beside its runs: people, workers, schedules, decisions, checks."""

from contextlib import contextmanager

from django.contrib.auth import get_user_model
from django.db import connection, transaction

from approvals.models import Approval, RoleGrant
from benchmarks.console_data import BIG, insert
from ledger.common import clock
from ledger.models import AdminEvent, Assumption, Blocker, Checkpoint, Effect
from runs.agents.names import Names
from runs.models import (
    Bulk,
    BulkEntry,
    Firing,
    Reconciliation,
    ReconciliationEntry,
    Run,
    Schedule,
    Worker,
)

AGENT = 2
"""The ledger of the run that has an agent."""
_RUNS = Run._meta.db_table


def load(operator_id):
    with transaction.atomic():
        _accounts()
        _workers()
        _schedules()
        _decisions(operator_id)
        _reconciliations()
        _bulk_actions(operator_id)
        _agent()
        # A cause that is new, so that its group is not among the longest waits.
        newest = Run.objects.filter(cause="error").order_by("-ledger").values("ledger")[:5]
        for model in (Blocker, Run):
            model.objects.filter(ledger__in=newest).update(subject="Convert")
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def _accounts():
    users = get_user_model().objects
    people = users.bulk_create(users.model(username=f"person-{n}") for n in range(200))
    RoleGrant.objects.bulk_create(
        RoleGrant(user=person, role=("viewer", "operator", "reviewer")[n % 3])
        for n, person in enumerate(people)
    )
    insert(
        AdminEvent,
        "generate_series(1001, 3000) n",
        number="n",
        at="now()",
        actor="'operator'",
        kind="'role'",
        subject="'person-' || n % 200",
        message="'Gave a role.'",
        hash="md5(n::text)",
    )


def _workers():
    insert(
        Worker,
        "generate_series(1, 20) n",
        name="'worker-' || n",
        host="'host-' || n",
        pid="n",
        slots="32",
        started_at="now()",
        seen_at="now() + interval '300 days'",  # so that they stay alive
    )


def _schedules():
    insert(
        Schedule,
        "generate_series(1, 100) n",
        id="md5('schedule' || n)::uuid",
        name="'nightly-' || n",
        workflow="'purchase'",
        cron="n % 60 || ' * * * *'",
        zone="'Europe/Berlin'",
        input="'{}'",
        next_at="now() + interval '300 days'",
    )
    insert(
        Firing,
        f"{_RUNS} WHERE workflow = 'purchase'",
        schedule_id="md5('schedule' || (1 + ledger_id / 5 % 100))::uuid",
        due_at="created_at",
        run_id="id",
    )


def _decisions(operator_id):
    """One run in five had a request, which was approved and used."""
    insert(
        Approval,
        f"{_RUNS} WHERE workflow = 'refund'",
        id="md5('decided' || ledger_id)::uuid",
        ledger_id="ledger_id",
        workflow="workflow",
        kind="'effect'",
        path="'Refund'",
        title="'Refund'",
        terms="""'[["amount","120.50"]]'""",
        digest="md5(id::text)",
        state="'used'",
        decided_by_id=str(operator_id),
        **dict.fromkeys(("requested_at", "decided_at", "used_at", "expires_at"), "created_at"),
    )


def _reconciliations():
    """One each night. The last could not check a tenth of the big run, and found differences."""
    insert(
        Reconciliation,
        "generate_series(1, 30) n",
        id="md5('reconciliation' || n)::uuid",
        workflows="""'["reconcile"]'""",
        requested_by="'operator'",
        since="now() - (n + 1) * interval '1 day'",
        **dict.fromkeys(("until", "created_at", "ended_at"), "now() - n * interval '1 day'"),
    )
    differs = "id % 500 = 1"
    insert(
        ReconciliationEntry,
        f"{Effect._meta.db_table} WHERE ledger_id = {BIG} AND id % 10 = 1",
        **{name: name for name in ("key", "label", "item_key", "at")},
        reconciliation_id="md5('reconciliation1')::uuid",
        run_id=f"md5('run{BIG}')::uuid",
        description="'Post invoice ' || item_key",
        verdict=f"CASE WHEN {differs} THEN 'missing' ELSE 'too_old' END",
        is_latest=differs,
        needs_person=differs,
    )


def _bulk_actions(operator_id):
    """Each has retried 500 runs, which have finished since."""
    insert(
        Bulk,
        "generate_series(1, 40) n",
        id="md5('bulk' || n)::uuid",
        action="'retry'",
        selection="'All runs; cause: a service is unavailable'",
        requested_by_id=str(operator_id),
        **dict.fromkeys(("created_at", "confirmed_at"), "now() - n * interval '1 hour'"),
    )
    insert(
        BulkEntry,
        f"(SELECT *, row_number() OVER (ORDER BY ledger_id) n FROM {_RUNS} "
        "WHERE state = 'completed') r WHERE n <= 20000",
        bulk_id="md5('bulk' || (1 + (n - 1) / 500))::uuid",
        run_id="id",
        workflow="workflow",
        state="'done'",
        action="'retry'",
        tier="1",
        ended_at="now()",
    )


def _agent():
    """It has had 500 turns, each with a model call and a tool."""
    names = Names("clerk")
    call = {"ledger_id": str(AGENT), "digest": "md5(n::text)", "at": "now()"}
    turn = """'{"heard":0,"tokens":900,"said":"' || repeat('word ', 200)
        || '","directions":[],"calls":[["look_up","number=4711"]]}'"""
    for name, value, seq in (
        (names.model_call, turn, "2 * n + 10"),
        (names.tool("look_up"), """'"' || repeat('word ', 200) || '"'""", "2 * n + 11"),
    ):
        named = dict.fromkeys(("name", "path"), f"'{name} #' || n")
        step = {"kind": "'step'", "value": value, "seq": seq, "started_at": "now()"}
        insert(Checkpoint, "generate_series(1, 500) n", **call, **named, **step)
    marker = dict.fromkeys(("name", "path"), names.tools(1))
    times = dict.fromkeys(("at", "checked_at"), clock.now())
    Assumption.objects.create(ledger_id=AGENT, seq=3, value="{}", **marker, **times)


@contextmanager
def working():
    """The big run is with a worker, beside 199 others, and no vacuum has come by its writes."""
    queued = Run.objects.filter(state="queued").order_by("-ledger").values_list("ledger", flat=True)
    states = dict.fromkeys(queued[:199], "queued") | {BIG: "blocked"}
    table = Effect._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_visibility")
        try:
            cursor.execute("SELECT pg_truncate_visibility_map(%s)", [table])
            for n, ledger in enumerate(states):
                lease = {"worker": f"worker-{1 + n % 20}", "lease_until": clock.after(3600)}
                Run.objects.filter(ledger=ledger).update(state="running", **lease)
            yield
        finally:
            for ledger, state in states.items():
                Run.objects.filter(ledger=ledger).update(state=state, worker="", lease_until=None)
            cursor.execute(f"VACUUM {table}, {_RUNS}")
