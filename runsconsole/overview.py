"""What `runsconsole --help` prints: our commands first, then Django's."""

import difflib
import textwrap

from django.core.management import get_commands, load_command_class

# In the order in which a newcomer needs them. Other commands of ours follow by name.
_GROUPS = {
    "Set up and serve": ["demo", "init", "drill", "up", "web", "worker", "adduser", "credential"],
    "Start and follow runs": ["start", "list", "show", "watch", "signal"],
    "Recover and decide": ["recover", "approve", "reject", "sendback", "revoke"],
}
_WIDTH = 96


def overview() -> str:
    commands = get_commands()
    ours = {name for name, app in commands.items() if app == "runsconsole"}
    groups = {**_GROUPS, "Check and maintain": sorted(ours.difference(*_GROUPS.values()))}
    column = max(map(len, ours)) + 4
    lines = ["Usage: runsconsole COMMAND [OPTIONS]"]
    for heading, names in groups.items():
        lines += ["", f"{heading}:"]
        lines += [_wrap(_summary(name), f"  {name}".ljust(column)) for name in names]
    lines += [
        "",
        "Django's commands work too:",
        _wrap(", ".join(sorted(commands.keys() - ours)), "  "),
        "",
        "`runsconsole COMMAND --help` shows a command's options.",
    ]
    return "\n".join(lines) + "\n"


def unknown_command(name: str) -> str:
    close = difflib.get_close_matches(name, get_commands(), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"There is no command {name!r}.{hint} `runsconsole --help` lists them."


def _summary(name: str) -> str:
    text = " ".join(str(load_command_class("runsconsole", name).help).split())
    return text.partition(". ")[0].removesuffix(".") + "."


def _wrap(text: str, prefix: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=prefix, subsequent_indent=" " * len(prefix))
