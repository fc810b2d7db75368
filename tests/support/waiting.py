import time


def wait_until(condition, timeout=60, *, interval=0.05, what=None):
    """Poll `condition` and return its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            what = what or getattr(condition, "__qualname__", repr(condition))
            raise AssertionError(f"Waited {timeout} s for {what}; it last gave {value!r}.")
        time.sleep(interval)
    return value
