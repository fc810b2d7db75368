"""One effect call: its definition, its arguments, and its row in the ledger."""

import copy
import inspect
import uuid
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any

from ledger import prepared
from ledger.common import clock
from ledger.common.redaction import HIDDEN
from ledger.common.text import MIN_SECRET_LENGTH, clean
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs import descriptions
from runs.authoring.effects import EffectDefinition, Operation
from runs.authoring.errors import WorkflowMistake
from runs.authoring.identity import find_effect
from runs.engine.call import Call
from runs.engine.rules.findings import WriteCall
from runs.engine.standing_writes import Record
from runs.serialization import aftermath, spellings, tagged
from runs.serialization.codec import UNTYPED
from runs.serialization.differences import differences
from runs.serialization.digests import UNKEYED
from runs.serialization.marked import Marked, wrap
from runs.serialization.plain import digest, readable, shown
from runs.serialization.tagged import Unstorable
from runs.serialization.writer import PLAIN, Tagged

SHOWN_TO_REVIEWER = 20_000
_TURNED_AWAY = (Outcome.NOT_SENT, Outcome.REJECTED)


@dataclass
class Write:
    call: Call
    definition: EffectDefinition[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    undoes: Effect | None = None
    watch: aftermath.Watch | None = None
    """Over its arguments, during the latest attempt of this pass."""

    @property
    def is_named(self) -> bool:
        return self.definition.once is not None and self.undoes is None

    @property
    def described(self) -> WriteCall:
        """As the rules see it."""
        effect = self.definition
        identity = clean(effect.label, 300), effect.source, effect.recorded_variant
        return WriteCall(self.call, *identity, effect.made, self._changes_from)

    def _changes_from(self, record: Record) -> list[dict[str, str]]:
        rows = Effect.objects.of(record).with_key(record.key)
        stored = self.call.execution.writer.unfenced(rows.values_list("arguments", flat=True).first)
        if stored is None:
            return []
        return list(differences(named_arguments(stored), named_arguments(self.stored_arguments())))

    def terms(self) -> list[list[str]]:
        return argument_terms(self.stored_arguments()) + self.default_terms()

    def defaults(self) -> dict[str, Any]:
        """Those that the call leaves in force, unless `None`. Approvals of format 1 bind none."""
        if not self.call.execution.run.digest_key:
            return {}
        found = spellings.defaults_for(self.definition.call_signature, (self.args, self.kwargs))
        return {name: value for name, value in found.items() if value is not None}

    def default_terms(self) -> list[list[str]]:
        """A longer text that the code keeps as a default may be a key, so it is only bound."""

        def may_show(value: Any) -> bool:
            is_plain = isinstance(value, int | float | Decimal | date | Enum)
            return is_plain or len(shown(value)) < MIN_SECRET_LENGTH

        marks = self.definition.marked
        return [
            [name, shown(value) if name not in marks and may_show(value) else HIDDEN]
            for name, value in self.defaults().items()
        ]

    def is_recorded_as(self, effect: Effect) -> bool:
        return self.call.digest == effect.digest and self.definition.made(effect)

    def sender_of(self, effect: Effect) -> EffectDefinition[..., Any]:
        """Only the receiver that a write went to can say whether it arrived."""
        if self.definition.made(effect):
            return self.definition
        if (found := find_effect(effect)) and not found.belongs_to_a_run:
            return found
        unknown = copy.copy(self.definition)
        unknown.lookup = None
        return unknown

    def stored_arguments(self) -> str:
        """Kept whole, as a lookup or an undo may come when the workflow is long past the call."""
        if self.undoes and '"sealed"' in self.undoes.arguments:
            return self.undoes.arguments  # An undo need not repeat the marks of its write.
        names = self.definition.parameters[: len(self.args)]
        args, kwargs = self.marked_arguments()
        whole = {"args": args, "kwargs": kwargs, "names": names}
        is_json = not kwargs and PLAIN.issuperset(map(type, args))
        try:
            return UNTYPED.dumps(Tagged(whole) if is_json else whole, named=True)
        except Unstorable as error:
            raise WorkflowMistake(
                f"The arguments of an effect are kept for lookups and undos, but {error}."
            ) from None

    def marked_arguments(self) -> tuple[list[Any], dict[str, Any]]:
        definition, args = self.definition, list(self.args)
        if not (marks := definition.marked):
            return args, self.kwargs
        parameters = definition.signature.parameters
        rest = {each.kind: name for name, each in parameters.items()}
        names = definition.parameters + [rest.get(inspect.Parameter.VAR_POSITIONAL, "")] * len(args)
        if rest.get(inspect.Parameter.VAR_KEYWORD) in marks:
            marks |= self.kwargs.keys() - parameters.keys()
        args = [Marked(each) if names[n] in marks else each for n, each in enumerate(args)]
        return args, wrap(self.kwargs, marks)

    def check_signature(self) -> None:
        """A wrong call fails here, while it is certain that nothing was sent."""
        _check_call(self.definition, len(self.args), tuple(self.kwargs), bool(self.undoes))

    def own_description(self, arguments: str) -> str:
        """Empty without a `describe`: pages then find the short values, and a run pays nothing."""
        own = descriptions.of_call(self.definition, arguments) if self.definition.describe else ""
        if not own and self.undoes and self.undoes.description:
            return descriptions.one_line(f"Undo: {self.undoes.description}")
        return own

    def new_row(self, older: Effect | None, key: str = "") -> Effect:
        call, definition, run = self.call, self.definition, self.call.execution.run
        generation = older.generation + 1 if older else 0
        arguments = self.stored_arguments()
        return prepared.new(
            Effect,
            attempts=[],
            ledger_id=run.ledger_id,
            key=key or key_of(run.lineage, call.path, generation),
            generation=generation,
            label=clean(definition.label, 300),
            source=definition.source,
            variant=definition.recorded_variant,
            arguments=arguments,
            description=self.own_description(arguments),
            can_verify=definition.lookup is not None,
            can_undo=definition.compensation is not None,
            undoes=self.undoes.key if self.undoes else "",
            **call.columns(),
        )


def key_of(lineage: uuid.UUID, path: str, generation: int) -> str:
    """Derived, not random: a database restored from a backup arrives at the same key."""
    return str(uuid.uuid5(lineage, f"{path}\n{generation}"))


@lru_cache(maxsize=1024)
def _check_call(
    definition: EffectDefinition[..., Any], count: int, names: tuple[str, ...], is_undo: bool
) -> None:
    label = definition.label

    def check(signature: inspect.Signature, problem: str) -> None:
        try:
            signature.bind(None, *range(count), **dict.fromkeys(names))
        except TypeError as error:
            raise WorkflowMistake(f"{problem}: {error}.") from None

    check(definition.signature, f"{label} is called wrongly")
    # A mistake in these would otherwise show only when the write is out and they are needed.
    later = {"lookup": definition.lookup}
    if (undo := definition.compensation) and not is_undo:
        later |= {"undo": undo.fn, "undo's lookup": undo.lookup}
    for role, fn in later.items():
        if fn:
            # A decorator may supply arguments, so the function inside it says nothing.
            outermost = inspect.signature(fn, follow_wrapped=False)
            check(outermost, f"The {role} of {label} must take the effect's own arguments")


def operation(effect: Effect, number: int, undoes: Effect | None) -> Operation:
    return Operation(
        key=effect.key,
        deadline=clock.at(effect.attempts[number - 1]["deadline"]),
        attempt=number,
        undoes=effect.undoes,
        result=tagged.loads(undoes.result) if undoes and undoes.result else None,
        clock=clock.seconds,
        turned_away=sum(each["outcome"] in _TURNED_AWAY for each in effect.attempts),
    )


def arguments_of(effect: Effect) -> tuple[tuple[Any, ...], dict[str, Any]]:
    stored = tagged.loads(effect.arguments)
    return tuple(stored["args"]), stored["kwargs"]


def named_arguments(stored: str) -> dict[str, Any]:
    """An effect's arguments as plain data, by parameter name."""
    data = readable(stored)
    names = dict(enumerate(data["names"]))
    positional = {names.get(n, f"argument {n + 1}"): v for n, v in enumerate(data["args"])}
    return positional | dict(data["kwargs"])


def argument_terms(stored: str) -> list[list[str]]:
    return [[name, shown(v, SHOWN_TO_REVIEWER)] for name, v in named_arguments(stored).items()]


def repeat_digest(effect: Effect, arguments_digest: str) -> str:
    """What an approved repeat is bound to. Any new evidence about the write changes it."""
    return digest([effect.key, arguments_digest, effect.open_attempts, effect.writes], UNKEYED)


def policy_of(definition: EffectDefinition[..., Any]) -> Any:
    """Changes when the rule that asks for approval is edited."""
    code = getattr(definition.approval, "__code__", None)
    if code is None:
        return bool(definition.approval)
    constants = [each for each in code.co_consts if not inspect.iscode(each)]
    return [constants, code.co_names]
