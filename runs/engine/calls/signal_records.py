"""What a wait's checkpoint holds: the signal's data or, for `wait_any`, its name and its data.

The data is stored text, which is neither parsed nor written anew here.
"""

import json

from ledger.models import Checkpoint


def pack(kind: str, name: str, data: str) -> str:
    return f"[{json.dumps(name)},{data}]" if kind == Checkpoint.Kind.ANY_SIGNAL else data


def unpack(stored: str) -> tuple[str, str]:
    """The name and the data in the record of a `wait_any`."""
    name, end = json.JSONDecoder().raw_decode(stored, 1)
    return name, stored[end + 1 : -1]
