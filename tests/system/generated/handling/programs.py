"""Draws a program as Python text, in two versions that differ by `run.patched`."""

import itertools
import linecache
from dataclasses import dataclass, field, replace

import runsconsole
from tests.system.generated.handling import provider, witness

MAX_DEPTH = 4
_PUBLIC = ("workflow", "Failed", "TimedOut", "Cancelled", "FailClosed")
_CATCHING = {"": 3, ".catching()": 6, '.catching("rejected")': 1, '.catching("error", "child")': 1}
_CAUGHT = {
    "Failed": 5,
    "(Failed, TimedOut)": 2,
    "Cancelled": 2,
    "FailClosed": 1,
    "Exception": 2,
    "(Failed, TimedOut, Cancelled, FailClosed)": 1,
}


@dataclass(frozen=True)
class Code:
    """Lines before the patch, and after it."""

    before: tuple = ()
    after: tuple = ()

    def __add__(self, other):
        return Code(self.before + other.before, self.after + other.after)

    def under(self, *headers):
        """As the body of a statement, or of several that lie inside each other."""
        code = self
        for header in reversed(headers):
            code = Code(*((header, *(f"    {each}" for each in lines)) for lines in code))
        return code

    def __iter__(self):
        return iter((self.before, self.after))


def lines(*texts):
    return Code(texts, texts)


@dataclass(frozen=True)
class Place:
    depth: int = 0
    undoable: list = field(default_factory=list)
    """The writes of this scope and lap that have surely been called by now."""

    def inside(self, undoable):
        return replace(self, depth=self.depth + 1, undoable=undoable)


class Version:
    def __init__(self, number, text):
        self.number, self.text = number, text
        module = {name: getattr(runsconsole, name) for name in _PUBLIC} | provider.CALLS
        module |= {"__name__": "generated", "watched": witness.watched}
        linecache.cache["generated.py"] = 0, None, text.splitlines(True), "generated.py"
        exec(compile(text, "generated.py", "exec"), module)
        self.workflows = {n: made for n, made in module.items() if n.startswith(("main", "child_"))}


class Author:
    def __init__(self, dice):
        self.dice, self._numbers = dice, itertools.count(1)
        self.room = dice.choice([5, 8, 11])
        """Calls that are left. One in a loop or a batch counts once."""
        self.workflows, self.shapes, self.waits = Code(), set(), []
        self._workflow("main", Place())

    def versions(self):
        texts = dict.fromkeys("\n".join(each) for each in self.workflows)
        return [Version(number, text) for number, text in enumerate(texts, 1)]

    def _pick(self, weights):
        return self.dice.choices(list(weights), list(weights.values()))[0]

    def _name(self, kind):
        return f"{kind}_{next(self._numbers)}"

    def _workflow(self, name, place):
        body = self._block(place, least=2 if name == "main" else 1)
        if self.dice.random() < 0.2:
            self.shapes.add("continue_as_new")
            body += lines("run.continue_as_new(at=at, turn=turn + 1)").under("if turn < 2:")
        body += lines("return at")
        self.workflows += lines(f'@workflow("{name}")', "@watched")
        self.workflows += body.under(f"def {name}(run, at, turn):") + lines("")

    def _block(self, place, least=1):
        code = Code()
        for number in range(self.dice.choice([1, 2, 2, 3]) + least - 1):
            if number < least or self.room > 0:
                code += self._statement(place)
        return code

    def _statement(self, place):
        kinds = {"effect": 7, "transaction": 3, "step": 2, "wait_any": 2, "review": 1, "publish": 1}
        if place.undoable:
            kinds["undo"] = 3
        if self.room > 0 and place.depth < MAX_DEPTH:
            nested = {"saga": 8, "fallback": 7, "cleanup": 2, "each": 3, "gather": 3}
            nested |= {"child": 3, "laps": 1, "patched": 2}
            kinds |= {kind: weight * 2 / (1 + place.depth) for kind, weight in nested.items()}
        self.shapes.add(kind := self._pick(kinds))
        return getattr(self, f"_{kind}")(place)

    def _call(self, method, name, *arguments):
        self.room -= 1
        return (
            f'run{self._pick(_CATCHING)}.{method}("{name}"{"".join(f", {a}" for a in arguments)})'
        )

    def _effect(self, place):
        name = self._name(effect := self._pick({"pay": 6, "grant": 1, "mail": 1}))
        place.undoable.extend([name] * (effect != "mail"))
        return lines(self._call("effect", name, effect))

    def _transaction(self, place):
        place.undoable.append(name := self._name("reserve"))
        return lines(self._call("transaction", name, "reserve"))

    def _step(self, _):
        return lines(self._call("step", self._name("check"), "check"))

    def _review(self, _):
        return lines(self._call("review", self._name("review")))

    def _publish(self, _):
        return lines(f'run.publish("{self._name("stage")}")')

    def _wait_any(self, _):
        self.waits.append(name := self._name("wait"))
        self.room -= 1
        return lines('raise FailClosed("Lost.")').under(f'if run.wait_any("{name}") == "lost":')

    def _undo(self, place):
        return lines(f'run.undo("{self.dice.choice(place.undoable)}")')

    def _saga(self, place):
        body = self._block(place.inside(place.undoable), least=2)
        return body.under(f'with run.saga("{self._name("saga")}"):')

    def _attempt(self, place):
        """The body of a `try`, and the place of what follows: only its first call is sure."""
        inner = place.inside(list(place.undoable))
        first = self._pick({self._saga: 3, self._effect: 3, self._statement: 4})
        code = first(inner)
        if first == self._effect:
            place.undoable[:] = inner.undoable
        if self.dice.random() < 0.5:
            code += self._block(inner)
        return code.under("try:"), place.inside(list(place.undoable))

    def _fallback(self, place):
        code, later = self._attempt(place)
        handler = self._block(later)
        handler += self._pick({Code(): 6, lines("raise"): 3, lines('raise FailClosed("No.")'): 1})
        return code + handler.under(f"except {self._pick(_CAUGHT)}:")

    def _cleanup(self, place):
        code, later = self._attempt(place)
        return code + self._block(later).under("finally:")

    def _scope(self, name, place, arguments="run"):
        return self._block(place.inside([])).under(f"def {name}({arguments}):")

    def _each(self, place):
        name, keys = self._name("items"), self.dice.choice(["ab", "ab", "abc"])
        call = self._call("each", name, f'"{keys}"', name, self.dice.choice([1, 2, 3]))
        return self._scope(name, place) + lines(call)

    def _gather(self, place):
        left, right = self._name("branch"), self._name("branch")
        call = self._call("gather", self._name("branches"), left, right)
        return self._scope(left, place) + self._scope(right, place) + lines(call)

    def _child(self, place):
        self._workflow(name := self._name("child"), place.inside([]))
        place.undoable.append(name)
        return lines(self._call("child", name, name))

    def _laps(self, place):
        name, body = self._name("lap"), self._block(place.inside([]))
        return body.under(f"for {name} in (1, 2):", f'with run.within(f"{name}={{{name}}}"):')

    def _patched(self, place):
        new, old = (self._block(place.inside(list(place.undoable))) for _ in range(2))
        patched = new.under(f'if run.patched("{self._name("patch")}"):') + old.under("else:")
        return Code(old.before, patched.after)
