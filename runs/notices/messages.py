"""What a group of notices says, to a person and to a program."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.urls import NoReverseMatch, reverse

from ledger.common.settings import conf
from ledger.common.text import clean, counted
from runs.models import Notice

Event = Notice.Event
EXAMPLES = 5
MAX_TOPICS = 20
_PHRASES = {
    Event.NEEDS_PERSON: ("run needs a person", "runs need a person"),
    Event.APPROVAL_EXPIRING: ("approval is about to expire", "approvals are about to expire"),
    Event.APPROVAL_ASKED: ("approval is asked for", "approvals are asked for"),
    Event.DELIVERABLE: ("deliverable is ready", "deliverables are ready"),
    Event.FINISHED: ("run has ended", "runs have ended"),
}


@dataclass(frozen=True)
class Message:
    id: str
    title: str
    text: str
    payload: dict[str, Any]


def compose(notices: list[Notice], *, escalated: bool) -> Message:
    events = Counter(each.event for each in notices)
    title = ", ".join(counted(events[e], *words) for e, words in _PHRASES.items() if events[e])
    if len(notices) == 1:
        title += f": {_run(notices[0])}"
    title = _line(f"Nobody has acted yet: {title}" if escalated else title)
    payload = {
        "type": "runsconsole.escalation" if escalated else "runsconsole.notices",
        "timestamp": notices[-1].created_at.isoformat(),
        "data": {"title": title, "notices": [_entry(each) for each in notices]},
    }
    return Message(f"msg_{notices[0].message}", title, _text(notices), payload)


def _text(notices: list[Notice]) -> str:
    topics: defaultdict[tuple[str, str], list[Notice]] = defaultdict(list)
    for each in sorted(notices, key=lambda each: list(_PHRASES).index(Event(each.event))):
        topics[each.event, each.facts["topic"]].append(each)
    lines = []
    for (event, topic), group in list(topics.items())[:MAX_TOPICS]:
        heading = counted(len(group), *_PHRASES[Event(event)])
        lines.append(_line(f"{heading}: {topic}" if topic else heading))
        for each in group[:EXAMPLES]:
            lines.append(_line(f"- {_run(each)}: {each.facts['text']}{_expiry(each)}"))
            lines += [f"  {address}"] if (address := _address(each)) else []
        lines += [f"- and {len(group) - EXAMPLES:,} more"] * (len(group) > EXAMPLES) + [""]
    if len(topics) > MAX_TOPICS:
        lines.append(f"The console shows {counted(len(topics) - MAX_TOPICS, 'more cause')}.")
    return "\n".join(lines).rstrip() + "\n"


def _entry(notice: Notice) -> dict[str, Any]:
    return {
        "id": notice.pk,
        "event": notice.event,
        "at": notice.created_at.isoformat(),
        "run": str(notice.run_id),
        "approval": notice.approval and str(notice.approval),
        "url": _address(notice) or None,
        **notice.facts,
    }


def _run(notice: Notice) -> str:
    workflow, short_id = notice.facts["workflow"], notice.run_id.hex[:8]
    title = notice.facts.get("title", workflow)
    return f"{workflow} {short_id}" if title == workflow else f"{title} ({short_id})"


def _expiry(notice: Notice) -> str:
    at = notice.facts.get("expires_at")
    return f" (expires {datetime.fromisoformat(at):%Y-%m-%d %H:%M} UTC)" if at else ""


def _address(notice: Notice) -> str:
    if not (site := conf.url):
        return ""
    page, which = ("review", notice.approval) if notice.approval else ("run", notice.run_id)
    try:
        return str(site).rstrip("/") + reverse(f"runsconsole:{page}", args=[which])
    except NoReverseMatch:  # A host project may leave the pages out.
        return ""


def _line(text: str) -> str:
    """Users' text starts no header, and no line that looks like one of ours."""
    return clean(" ".join(text.split()), 700)
