"""DBOS: a workflow with one step a write. `launch` recovers it after a kill."""

import os
import sys
import time

from dbos import DBOS, SetWorkflowID

from benchmarks.kills.programs import accounts

VARIANT = sys.argv[1]


@DBOS.step()
def post(number):
    return accounts.post_invoice(number, look_first=VARIANT != "plain")


@DBOS.workflow()
def invoices():
    for number in accounts.INVOICES:
        post(number)


if __name__ == "__main__":
    if VARIANT == "wait":  # Until whatever the last process sent has landed.
        time.sleep(accounts.TIMEOUT)
    url = os.environ["DATABASE_URL"].replace("postgres://", "postgresql://")
    DBOS(config={"name": "kills", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    with SetWorkflowID("invoices"):  # A second start under one id joins the first.
        DBOS.start_workflow(invoices).get_result()
    DBOS.destroy()
    print([])
