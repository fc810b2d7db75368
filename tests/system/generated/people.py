"""An operator and a reviewer. They tell the judge what they were shown and agreed to.

They may choose badly, but they do not lie: they check at the receiver before they say whether a
write happened.
"""

from django.db.models import Q

from approvals.models import Approval
from ledger.errors import Refused
from ledger.models import Effect
from runs.engine.calls.effect.write import arguments_of
from runs.lifecycle import family
from runs.models import Run
from runs.recovery import decisions
from runs.recovery.options import Request
from runs.recovery.queries import gather
from tests.system.generated.model import Call
from tests.system.generated.receiver import Meaning

WHIMS = {
    "resume": 3,
    "retry": 3,
    "replay": 3,
    "refresh": 3,
    "verify": 2,
    "restart": 1.5,
    "skip": 3,
    "close_partial": 1,
    "override": 5,
    "repeat_effect": 5,
    "adopt": 5,
    "catch_up": 3,
    "confirm_effect": 2,
    "roll_back": 1,
}
"""The actions that an operator may take against the advice, each with how often."""


class People:
    def __init__(self, engine, dice, judge, note):
        self.engine, self.dice, self.judge, self.note = engine, dice, judge, note
        self._skipped, self._gaps = [], []

    def decide(self, approval, yes=True):
        if not yes:
            self.note("decision", "rejected", approval.title)
            decisions.reject(approval.pk, self.engine.reviewer, "Not this one.")
            return
        self.note("decision", "approved", approval.title, approval.terms)
        decisions.approve(approval.pk, self.engine.reviewer)
        if approval.kind == Approval.Kind.EFFECT:
            self.judge.approved[_meaning(approval.title, approval.terms)] += 1

    def follow_advice(self, run):
        """Returns the name of the advised action, if there is one."""
        offered = self.engine.options(run)
        advised = next((each for each in offered.values() if each.recommended), None)
        if advised is None:
            return None
        if not self.take(run, advised) and advised.name == "confirm_effect":
            # It is not at the receiver, and for that the advice is to have it sent again.
            other = next(n for n in ("repeat_effect", "override") if offered[n].available)
            self.take(run, offered[other])
        return advised.name

    def act_on_a_whim(self, run):
        offered = [o for o in self.engine.options(run).values() if o.available and o.name in WHIMS]
        if offered:
            self.take(run, self.dice.choices(offered, [WHIMS[each.name] for each in offered])[0])

    def take_if_offered(self, run, name, **request):
        option = self.engine.options(run, **request)[name]
        return option.available and self.take(run, option, **request)

    def take(self, run, option, **request):
        """Returns whether it was taken, with the reviewer's approval if it needs one."""
        if option.choices:
            step, item = self.dice.choice(option.choices)
            request |= {"step": step, "items": (item,) if item else ()}
            name, option = option.name, self.engine.options(run, **request)[option.name]
            if option.choices or not option.available:
                self.judge.breach("refusal", f"{name} cannot be narrowed to its choice {request}.")
                return False
        if not self._is_honest(option):
            return False
        if "result" in option.needs:
            request["result"] = '"ok"'
        self.note("action", option.name, "(advised)" * option.recommended, request or "")
        self.note("", option.summary)
        self._agree(run, option, Request(**request))
        try:
            receipt = self.engine.request(run, option.name, **request)
            if receipt.approval:
                decisions.approve(receipt.approval.pk, self.engine.reviewer)
        except Refused as refusal:
            self.judge.breach("refusal", f"{option.name} was offered, and refused: {refusal}")
        return True

    def _is_honest(self, option):
        has = self.judge.receiver.has
        if option.name == "confirm_effect":
            return has(option.write.key)
        if option.name != "override":
            return True
        if option.write:  # "It did not happen."
            return not has(option.write.key)
        if option.stops:
            return True
        # A step's result that a person makes up or keeps would change what the program means.
        return "result" not in option.needs and not option.stopped.step.startswith("Step")

    def _agree(self, run, option, request):
        judge = self.judge
        if option.name == "skip" and option.calls:
            self._gaps += map(_call, option.calls)
        elif option.name in ("skip", "close_partial"):
            stuck = [each for each in _stops(self.engine.reload(run), request) if each.scope]
            self._skipped += [Call("", each.item_key) for each in stuck]
        elif option.name == "repeat_effect":
            (first,) = _meanings([option.write.key])
            second = _meaning(dict(option.terms)["Write"], option.terms)
            judge.repeats[second.debt] += 1
            judge.approved[second] += 1
            judge.accepted |= {first, second}
        elif option.name == "adopt":
            for call in option.calls:
                # Where the page says that nothing differs, there is nothing to accept.
                if call["twin"]["fit"] != "arguments":
                    self._take_for(call["twin"]["key"], _call(call))
        elif option.name == "override":
            self._agree_to_override(option)

    def _agree_to_override(self, option):
        judge, stop = self.judge, option.stopped
        if option.stops:
            for each in option.stops:
                left = _meanings(each.detail.get("orphans", ()))
                judge.accepted.update(left)
                judge.left += left
            for call in option.calls:
                second = judge.history.meanings_in(_call(call))
                judge.repeats.update({each.debt for each in second})
                judge.accepted |= second
        elif stop and stop.calls:
            self._take_for(stop.detail.get("child") or stop.detail["key"], _call(stop.calls[0]))
            if stop.cause == "changed_effect":
                judge.left += (kept := _meanings([stop.detail["key"]]))
                judge.given_up |= {_meaning(each.effect, stop.detail["terms"]) for each in kept}
        elif stop and "child" in stop.detail:
            judge.given_up.update(_meanings([stop.detail["child"]], Effect.objects.all()))

    def _take_for(self, key, call):
        """A write, or a child, stands in for a call that differs from it."""
        self.judge.accepted.update(_meanings([key]))
        self.judge.waived |= self.judge.history.meanings_in(call)

    def settle_up(self):
        """A skip also covers what later code or data would have had that item or call write."""
        history = self.judge.history
        for call in self._skipped + self._gaps:
            self.judge.accepted |= history.meanings_in(call)
            self.judge.given_up |= history.meanings_in(call) | history.meanings_after(call)


def _stops(run, request):
    return [each for each in gather(run, request).stopped if each.is_stuck]


def _call(shown):
    return Call(" ".join(shown["name"].split()[:2]), shown["item_key"])


def _meaning(effect, terms):
    """Of a write, as a reviewer reads it."""
    shown = dict(terms)
    return Meaning(effect, shown["purpose"], shown["who"], int(shown["amount"]))


def _meanings(keys, among=None):
    """Of the writes that a page links to, and of those of the children that it links to."""
    children = [family.latest(pk) for (pk,) in Run.objects.filter(pk__in=keys).values_list("pk")]
    ledgers = [
        ledger for child in children for some in family.ledger_chunks(child) for ledger in some
    ]
    among = Effect.objects.standing() if among is None else among
    effects = {e.key: e for e in among.filter(Q(key__in=keys) | Q(ledger__in=ledgers), undoes="")}
    return [Meaning(each.label, *arguments_of(each)[0]) for each in effects.values()]
