"""Temporal: a workflow with one activity a write. This is its worker; the server is not killed."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ActivityError, WorkflowAlreadyStartedError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.engines.temporal import connect
from benchmarks.kills.programs import accounts

VARIANT = sys.argv[1]


@activity.defn
def post(number: int) -> int:
    again = activity.info().attempt > 1
    return accounts.post_invoice(number, look_first=VARIANT == "lookup" and again)


@workflow.defn
class Invoices:
    @workflow.run
    async def run(self) -> list[int]:
        unknown = []
        for number in accounts.INVOICES:
            try:
                await workflow.execute_activity(
                    post,
                    number,
                    start_to_close_timeout=timedelta(seconds=accounts.TIMEOUT),
                    retry_policy=RetryPolicy(maximum_attempts=1) if VARIANT == "once" else None,
                )
            except ActivityError:
                unknown.append(number)
        return unknown


async def main():
    client = await connect(os.environ["KILLS_TEMPORAL_PORT"])
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            Invoices.run,
            id="invoices",
            task_queue="work",
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        )
    async with Worker(
        client,
        task_queue="work",
        workflows=[Invoices],
        activities=[post],
        activity_executor=ThreadPoolExecutor(100),
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        return await client.get_workflow_handle("invoices").result()


if __name__ == "__main__":
    print(asyncio.run(main()))
