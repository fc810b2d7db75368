"""Findings that any one run shows by itself, whether or not it was disturbed."""

from runs.drills.observed_io import Sighting
from runs.drills.report import Report
from runs.drills.trace import Record
from runs.drills.trial import Trial

OWN_CODE = "The workflow's own code, between its calls"
_AGAIN = "It is done again after a crash, so the write can be made twice."


def inspect_calls(trial: Trial, report: Report) -> bool:
    """Whether the trial showed a fault that only a disturbance brings out."""
    trace, failed = trial.trace, False
    for record in trace.records.values():
        _check_lookup_exists(record, report)
        failed |= _check_arguments(record, report)
        failed |= _check_files(record, report)
        failed |= _check_tables(record, report)
        for sighting in record.sightings:
            _check_requests(sighting, record.where, report)
        if record.lied == "absent" and record.effect:
            what = (
                f"{record.effect.label} had returned, and {record.effect.settle:g} seconds later "
                "its lookup still said ABSENT. So the engine sends it a second time."
            )
            report.find("false_absent", record.where, what)
        failed |= len(record.landed) > 1 and report.has("false_absent", record.where)
    _check_requests(trace.own_code, OWN_CODE, report)
    for path in trace.own_code.built_on.intersection(trace.own_code.written):
        report.find("hidden_write", OWN_CODE, f"It writes to {path}. {_AGAIN}")
    return failed


def _check_lookup_exists(record: Record, report: Report) -> None:
    effect = record.effect
    if effect is None or effect.lookup:
        return
    if effect.idempotent_for:
        if not report.observed:
            report.note(f"Only an observer shows whether {effect.label} really drops a repeat.")
    elif effect.no_lookup:
        report.note(f"{effect.label} has no lookup, on purpose: in doubt, it stops for a person.")
    else:
        what = (
            f"After a crash or a timeout, nobody can ask whether {effect.label} happened. "
            "The run stops until a person has found out."
        )
        report.find("no_lookup", record.where, what)


def _check_arguments(record: Record, report: Report) -> bool:
    if record.call.kind == "artifact":  # it is regenerated, by design
        return False
    for versions in record.arguments.values():
        if len(versions) > 1:
            old, new = list(versions.values())[:2]
            what = f"It was called with {old}, and after the resume with {new}."
            report.find("arguments_differ", record.where, what)
            return True
    return False


def _check_files(record: Record, report: Report) -> bool:
    done = [each for each in record.sightings if each.written]
    if len(done) > 1 and (files := done[1].piled_on(done[0])):
        what = f"It writes to {files[0]}. Done again after a crash, it wrote there a second time."
        report.find("hidden_write", record.where, what)
        return True
    if len(done) > 1:
        report.note(f"{record.shape} writes a file, but doing so twice leaves only one.")
    return False


def _check_tables(record: Record, report: Report) -> bool:
    done = [each.added_to for each in record.sightings if each.added_to]
    if (
        not record.is_transaction
        and len(done) > 1
        and (tables := [table for table in done[1] if table in done[0]])
    ):
        what = f"It adds to the table {tables[0]}. Done again after a crash, it did so twice."
        report.find("hidden_write", record.where, what)
        return True
    return False


def _check_requests(sighting: Sighting, where: str, report: Report) -> None:
    # A POST may be a read. Where there is an observer, that decides.
    decided = report.observed and sighting.may_write
    if writes := sighting.sent + ([] if decided else sighting.posted):
        report.find("hidden_write", where, f"It {writes[0]}. {_AGAIN}")
    elif sighting.asked and not report.observed:
        report.note(f"{where} sends a POST that looks like a question, so it counts as a read.")
