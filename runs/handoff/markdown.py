"""A hand-off as Markdown, in which users' text stays text."""

import re

from runs.handoff.sections import sections, title
from runs.handoff.shape import Handoff
from runs.handoff.visible import visible

_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~#$@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word, an underscore emphasises nothing
    r"|^[-+=]"  # what would start a nested list
    r"|:(?=//)|(?<=www)\."  # what some renderers would turn into a link
)


def as_markdown(run: Handoff) -> str:
    blocks = [f"# {_text(title(run))}"]
    for heading, lines in sections(run):
        blocks += [f"## {heading}", "\n".join(f"- {_text(line)}" for line in lines)]
    return "\n\n".join(blocks) + "\n"


def _text(line: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", visible(line).strip())
    return re.sub(r"^(\d+)([.)])", r"\1\\\2", escaped)
