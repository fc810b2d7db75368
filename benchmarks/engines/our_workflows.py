"""The work, as Runs Console workflows."""

import time

from benchmarks.trial import PARALLEL, mark
from runsconsole import Context, Operation, effect, workflow


def compute(number: int) -> int:
    return number + 1


@effect("Write")
def write(op: Operation, number: int) -> int:
    return number + 1


@effect("Approved write", approval=True)
def approved_write(op: Operation) -> None:
    mark("approval")


@workflow("steps")
def steps(run: Context, count: int) -> None:
    mark("begin")
    for number in range(count):
        run.step("Step", compute, number)
    mark("end")


@workflow("effects")
def effects(run: Context, count: int) -> None:
    mark("begin")
    for number in range(count):
        run.effect("Write", write, number)
    mark("end")


@workflow("items")
def items(run: Context, count: int) -> None:
    def one(item: Context, number: int) -> int:
        return item.effect("Write", write, number)

    mark("begin")
    run.each("Items", range(count), one, parallel=PARALLEL)
    mark("end")


@workflow("short")
def short(run: Context, label: str) -> None:
    for number in range(3):
        run.step("Step", compute, number)
    mark(label)


@workflow("slow")
def slow(run: Context, label: str) -> None:
    for _ in range(20):
        run.step("Wait", time.sleep, 0.05)
    mark(label)


@workflow("sleeper")
def sleeper(run: Context) -> None:
    run.sleep("Sleep", 86400)


@workflow("reactive")
def reactive(run: Context) -> None:
    run.step("Started", mark, "start")
    run.wait_for("go")
    run.step("Signalled", mark, "signal")
    run.effect("Approved", approved_write)


@workflow("long")
def long(run: Context, count: int) -> None:
    for number in range(count):
        run.step("Step", compute, number)
    run.wait_for("go")
    run.step("Next", mark, "resumed")
