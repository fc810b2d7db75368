"""The customer's ticket, and the script that stands in for a model."""

import secrets
from pathlib import Path
from typing import Any

from runsconsole.demo.sandbox.client import ServiceClient

TEXT = "My kettle arrived with a cracked lid, and it leaks. I would like my money back."


def set_up(sandbox: str, folder: Path, paid: str = "89.00") -> dict[str, Any]:
    """A refund of over 50 waits for a reviewer."""
    ticket = f"T-{secrets.token_hex(4)}"
    letter = (
        f"We are sorry about the kettle. We have refunded {paid}; there is no need to return it."
    )
    turns = [
        {"calls": [["read_ticket", {}]]},
        {
            "say": "It was damaged in transit, so I will refund it in full and tell the customer.",
            "calls": [
                ["add_note", {"text": "Damaged in transit. Refunding in full."}],
                ["refund", {"amount": paid}],
                ["reply", {"text": letter}],
            ],
        },
        {"calls": [["final_result", {"summary": "Refunded a damaged kettle.", "refunded": paid}]]},
    ]
    directed = {"calls": [["add_note", {"text": "From the operator: {direction}"}]]}
    with ServiceClient(sandbox, "helpdesk") as desk, ServiceClient(sandbox, "model") as model:
        desk.http.post(
            "/tickets", json={"ticket": ticket, "text": TEXT, "paid": paid}
        ).raise_for_status()
        script = {"cue": ticket, "turns": turns, "directed": directed}
        model.http.post("/scripts", json=script).raise_for_status()
    return {"ticket": ticket}
