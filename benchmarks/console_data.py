"""Fills PostgreSQL with a busy installation's runs, by SQL. Django must be set up first."""

from django.db import connection

from approvals.models import Approval
from ledger.models import AuditEvent, Batch, Blocker, Checkpoint, Effect, Item, Ledger, OnceName
from runs.metrics import write_counts
from runs.models import Pickup, Run, RunText
from runs.search import run_text

BIG = 1
"""The ledger of the run that has a tenth of all items. One run in five shares the rest."""
KEY_FORMS = ("INV-{:06}", "ORD-{}", "2026/{}-A", "cr{:08}")
"""Item number N has the form N % 4. The big run's items come first."""

# Of each 100 runs: up to which number, the state, and why it stopped.
_MIX = """(VALUES
    (0, 69, 'completed', '', '', 'Finished.'),
    (70, 77, 'recovered', '', '', 'Finished after a crash.'),
    (78, 80, 'failed_closed', '', '', 'operator terminated it.'),
    (81, 86, 'waiting', 'timer', 'Cool off', 'It sleeps until tomorrow.'),
    (87, 88, 'queued', '', '', ''),
    (89, 89, 'retrying', 'backoff', 'Fetch', 'Attempt 2 of 5 failed: timed out.'),
    (90, 93, 'blocked', 'credential', 'accounts-token', 'The credential has expired.'),
    (94, 95, 'blocked', 'unavailable', 'Fetch', 'The service answered 503 five times.'),
    (96, 96, 'blocked', 'error', 'Parse', 'ValueError: the total does not add up.'),
    (97, 97, 'blocked', 'unknown_effect', 'Post invoice', 'No reply was recorded.'),
    (98, 98, 'awaiting_approval', 'approval', 'Pay', 'Pay waits for a reviewer.'),
    (99, 99, 'paused', 'paused', '', 'A person paused it at a checkpoint.')
) mix(low, high, state, cause, subject, summary)"""
_ENDED = "state IN ('completed', 'recovered', 'failed_closed')"
_PERSON = "state IN ('blocked', 'awaiting_approval', 'paused')"
_RUNS = Run._meta.db_table
_ITEMS = Item._meta.db_table


def insert(model, source, /, **columns):
    """Columns are SQL over the source. Those not named take the model's defaults."""
    fields = [f for f in model._meta.concrete_fields if not f.primary_key or f.column in columns]
    values = [
        columns.get(f.column, f"%s::{f.db_type(connection)}").replace("% ", "%% ") for f in fields
    ]
    defaults = [
        f.get_db_prep_save(f.get_default(), connection) for f in fields if f.column not in columns
    ]
    names = ", ".join(f'"{f.column}"' for f in fields)
    source = source.replace("% ", "%% ")
    with connection.cursor() as cursor:
        sql = (
            f"INSERT INTO {model._meta.db_table} ({names}) SELECT {', '.join(values)} FROM {source}"
        )
        cursor.execute(sql, defaults)


def key_of(number):
    return KEY_FORMS[number % 4].format(number)


def load(runs, items, owner_id):
    with connection.cursor() as cursor:
        # Building an index afterwards takes a fraction of the time of keeping it up row by row.
        tables = [model._meta.db_table for model in (Item, Effect, Checkpoint)]
        cursor.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = ANY(%s) "
            "AND indexname NOT IN (SELECT conname FROM pg_constraint)",
            [tables],
        )
        indexes = cursor.fetchall()
        for name, _ in indexes:
            cursor.execute(f"DROP INDEX {name}")
        insert(Ledger, f"generate_series(1, {runs}) n", id="n", audit_count="3")
        _runs(runs, owner_id)
        _batches(runs, items)
        _calls()
        _people()
        cursor.execute("SET maintenance_work_mem = '512MB'")
        for _, definition in indexes:
            cursor.execute(definition)
        cursor.execute("VACUUM ANALYZE")  # as autovacuum would have by now


def catch_up():
    """What a worker would have done by now."""
    if write_counts.is_due():
        write_counts.catch_up()
    if RunText.objects.count() < Run.objects.count():
        while RunText.objects.count() < Run.objects.count():
            run_text.catch_up()
        with connection.cursor() as cursor:
            cursor.execute(f"VACUUM ANALYZE {RunText._meta.db_table}")


def _runs(count, owner_id):
    # The big run takes the mix's row for a write in doubt.
    place = f"CASE n WHEN {BIG} THEN 97 ELSE (n * 37 + n / 100) % 100 END"
    started = f"now() - ({count} - n) * interval '25 seconds'"
    insert(
        Run,
        f"generate_series(1, {count}) n JOIN {_MIX} ON {place} BETWEEN low AND high ORDER BY n",
        id="md5('run' || n)::uuid",
        lineage="md5('lineage' || n)::uuid",
        ledger_id="n",
        workflow="(ARRAY['purchase','reconcile','onboard','refund','release'])[1 + n % 5]",
        title="'Statement ' || n",
        goal="'Settle the open invoices of customer ' || n % 9000",
        input="""'{"path":"/srv/incoming/2026/upload-' || n || '.csv","customer":"C' || n % 9000
            || '","currency":"EUR","notify":"billing-' || n % 700 || '@example.com"}'""",
        start_key="CASE WHEN n % 3 = 0 THEN 'order-' || n ELSE '' END",
        owner_id=f"CASE WHEN n % 7 = 0 THEN {owner_id} END",
        state="state",
        cause="cause",
        subject="subject",
        summary="summary",
        next_action=f"CASE WHEN {_PERSON} THEN 'manual_fix_required' ELSE '' END",
        result=f"""CASE WHEN {_ENDED} THEN '{{"posted":10,"total":"1234.50"}}' ELSE '' END""",
        created_at=started,
        changed_at=started,
        ended_at=f"CASE WHEN {_ENDED} THEN {started} + interval '20 seconds' END",
        needs_person_since=f"CASE WHEN {_PERSON} THEN {started} END",
        due_at="CASE WHEN state IN ('waiting', 'retrying') THEN now() + interval '1 day' END",
    )
    insert(
        Blocker,
        f"{_RUNS} WHERE cause NOT IN ('', 'paused') AND ledger_id <> {BIG}",
        **{name: name for name in ("ledger_id", "state", "cause", "subject")},
        step="subject",
        message="summary",
        since="changed_at",
        wake_at="due_at",
        detail="""'{"unusable":"","resumes_itself":false}'""",
    )
    insert(
        AuditEvent,
        f"{_RUNS}, generate_series(1, 3) n",
        ledger_id="ledger_id",
        number="n",
        at="created_at + n * interval '1 second'",
        actor="'engine'",
        kind="(ARRAY['started', 'claimed', 'state'])[n]",
        message="(ARRAY['Started the run.', 'A worker took the run.', summary])[n]",
        from_state="(ARRAY['', 'queued', 'running'])[n]",
        to_state="(ARRAY['queued', 'running', state])[n]",
        hash="md5(id::text) || md5(n::text)",
    )


def _batches(runs, items):
    """In the big one, each thousandth write is in doubt."""
    big = items // 10
    small = (items - big) // (runs // 5)
    size = f"CASE ledger_id WHEN {BIG} THEN {big} ELSE {small} END"
    doubts = f"CASE ledger_id WHEN {BIG} THEN {big // 1000} ELSE 0 END"
    batches = f"{_RUNS} WHERE workflow = 'reconcile'"
    named = {"ledger_id": "ledger_id", "path": "'Invoices'", "name": "'Invoices'"}
    insert(Batch, batches, **named, completed=f"{size} - {doubts}", pending=doubts)
    before = f"CASE ledger_id WHEN {BIG} THEN 0 ELSE {big} + (ledger_id / 5 - 1) * {small} END"
    key = """CASE number % 4 WHEN 0 THEN 'INV-' || to_char(number, 'FM9999000000')
        WHEN 1 THEN 'ORD-' || number WHEN 2 THEN '2026/' || number || '-A'
        ELSE 'cr' || to_char(number, 'FM00000000') END"""
    insert(
        Item,
        f"(SELECT ledger_id, created_at FROM {batches} ORDER BY 1) r, "
        f"generate_series(1, {size}) n, LATERAL (SELECT {before} + n) numbered(number)",
        ledger_id="ledger_id",
        batch="'Invoices'",
        path=f"'Invoices[' || replace({key}, '/', chr(37) || '2f;') || ']'",
        key=key,
        state=f"CASE WHEN ledger_id = {BIG} AND n % 1000 = 0 THEN 'pending' ELSE 'completed' END",
        digest="md5(n::text)",
        result="""'{"receipt":"R-' || n || '"}'""",
        at="created_at + interval '2 seconds'",
    )
    insert(
        Blocker,
        f"{_ITEMS} WHERE state = 'pending'",
        ledger_id="ledger_id",
        scope="path",
        item_key="key",
        path="path || '/Post'",
        step="'Post'",
        state="'blocked'",
        cause="'unknown_effect'",
        subject="'Post invoice'",
        message="'No reply was recorded.'",
        detail="""'{"key":"' || md5('key' || key)::uuid || '"}'""",
        since="at",
    )


def _calls():
    """Each item has a step and a write, and each run two steps of its own."""
    each = {"ledger_id": "ledger_id", "scope": "path", "item_key": "key", "digest": "digest"}
    step = {"kind": "'step'", "value": """'{"open":true,"amount":"120.50"}'"""}
    insert(
        Checkpoint,
        f"{_RUNS}, generate_series(1, 2) n",
        **step,
        **dict.fromkeys(("path", "name"), "(ARRAY['Read', 'Check'])[n]"),
        **dict.fromkeys(("at", "started_at"), "created_at + interval '2 seconds'"),
        ledger_id="ledger_id",
        seq="n",
        digest="md5(n::text)",
    )
    match = {"path": "path || '/Match'", "name": "'Match'", "seq": "2 * id + 2"}
    insert(Checkpoint, _ITEMS, **each, **step, **match, at="at", started_at="at")
    outcome = "CASE state WHEN 'pending' THEN 'unknown' ELSE 'happened' END"
    insert(
        Effect,
        _ITEMS,
        **each,
        path="path || '/Post'",
        name="'Post'",
        seq="2 * id + 3",
        at="at",
        key="md5('key' || key)::uuid",
        label="'Post invoice'",
        source="'billing.post'",
        arguments="""'{"args":[{"number":"' || key || '","amount":"120.50","currency":"EUR"}],'
            || '"kwargs":{},"names":["invoice"]}'""",
        state=outcome,
        attempts=f"""'[{{"worker":"host-1-ab12","started":' || extract(epoch FROM at)
            || ',"deadline":' || extract(epoch FROM at) + 30 || ',"ended":'
            || extract(epoch FROM at) + 0.1 || ',"outcome":"' || {outcome} || '"}}]'""",
        writes="(state = 'completed')::int",
        result="CASE state WHEN 'completed' THEN result END",
        can_verify="true",
    )
    insert(
        OnceName,
        f"{Effect._meta.db_table} WHERE ledger_id % 25 = 6",
        **{name: name for name in ("key", "ledger_id", "label", "source", "digest")},
        name="'posting:' || item_key",
        generation="0",
        workflow="'reconcile'",
        state="'made'",
        taken_at="at",
    )


def _people():
    """A person has taken up each tenth run, and each run that awaits approval has a request."""
    each_tenth = f"{_RUNS} WHERE ledger_id % 10 = 0"
    insert(
        Pickup, each_tenth, run_id="id", since="created_at", at="created_at", seconds="ledger_id"
    )
    insert(
        Approval,
        f"{_RUNS} WHERE state = 'awaiting_approval'",
        id="md5('approval' || ledger_id)::uuid",
        ledger_id="ledger_id",
        workflow="workflow",
        kind="'effect'",
        path="'Pay'",
        title="'Pay'",
        terms="""'[["amount","120.50"]]'""",
        digest="md5(id::text)",
        requested_at="created_at",
        expires_at="now() + interval '300 days'",
    )
