"""Tells whether a deploy has changed a workflow's code, where a restart of the worker has not."""

import hashlib
import inspect
import linecache
import sys
from collections.abc import Callable
from typing import Any


def fingerprint(fn: Callable[..., Any]) -> str:
    """Of the function's module, and of those modules of its package that it imports from."""
    fn = inspect.unwrap(fn)
    if not inspect.isfunction(fn):
        return ""
    package, files = _package_of(fn.__module__), {fn.__module__: fn.__code__.co_filename}
    for value in list(fn.__globals__.values()):
        name = _module_of(value)
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and _package_of(name) == package:
            files.setdefault(name, file)
    total = hashlib.sha256(str(fn.__code__.co_firstlineno).encode())
    for _, file in sorted(files.items()):
        linecache.checkcache(file)
        total.update("".join(linecache.getlines(file)).encode())
    return total.hexdigest()[:16]


def _module_of(value: object) -> str:
    # By its type, since even `isinstance` would set up a lazy object such as Django's settings.
    kind = type(value)
    if kind is type(sys):
        return str(vars(value)["__name__"])
    return str(value.__module__) if kind is type(_module_of) or issubclass(kind, type) else ""


def _package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]
