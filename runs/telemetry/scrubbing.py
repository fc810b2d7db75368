"""Takes credentials and marked values out of log records as they are made, for every handler."""

import logging
import traceback
from functools import cache
from typing import Any

from ledger.text import knows_secrets, scrub


@cache
def scrub_log_records() -> None:
    make = logging.getLogRecordFactory()

    def make_scrubbed(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if knows_secrets():
            _scrub(record)
        return record

    logging.setLogRecordFactory(make_scrubbed)


def _scrub(record: logging.LogRecord) -> None:
    """A record that holds no credential stays exactly as it was."""
    try:
        message = record.getMessage()
    except Exception:  # logging would report the mismatch itself, with the arguments in full
        message = f"{record.msg!r} % {record.args!r}"
    if scrub(message) != message:
        record.msg, record.args = scrub(message), ()
    if record.exc_info and record.exc_info[1] is not None:
        text = "".join(traceback.format_exception(*record.exc_info)).rstrip("\n")
        if scrub(text) != text:
            record.exc_info, record.exc_text = None, scrub(text)
    if record.stack_info:
        record.stack_info = scrub(record.stack_info)
