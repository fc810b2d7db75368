"""The engine's `Context`: names each call, and hands it to the module that carries it out."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from typing import Any, NoReturn, TypeVar

from ledger.common.text import clean
from ledger.models import Checkpoint
from runs.authoring.context import ArtifactKind, Context, Tolerance, When
from runs.authoring.effects import EffectDefinition
from runs.authoring.errors import Failed, FailureKind, TimedOut, Trouble, WorkflowMistake
from runs.authoring.results import Artifact, Results, Verdict
from runs.authoring.secrets import Secret
from runs.authoring.steps import NO_DEFAULT
from runs.authoring.transactions import transaction_of
from runs.authoring.workflows import Workflow
from runs.engine import failures
from runs.engine.basis import Narrowing
from runs.engine.call import Call
from runs.engine.calls import (
    artifact,
    ask,
    assume,
    catching,
    children,
    continuing,
    gather,
    patches,
    publish,
    raising,
    resources,
    review,
    sagas,
    step,
    waits,
)
from runs.engine.calls.each.entries import MAX_ITEMS
from runs.engine.calls.each.items import leave_out, run_each
from runs.engine.calls.effect.flow import run_effect
from runs.engine.calls.effect.write import Write
from runs.engine.handled import Block
from runs.engine.interrupts import Continued, ScopeSuspended
from runs.engine.rules.findings import detail_of
from runs.engine.scope import Scope, running_on
from runs.serialization.codec import codec_of
from runs.system import connections

R = TypeVar("R")
T = TypeVar("T")
Kind = Checkpoint.Kind
_UNDOABLE = ("effect", Kind.CHILD)


class LiveContext(Context):
    def __init__(
        self, scope: Scope, narrowing: Narrowing = None, catches: frozenset[str] = frozenset()
    ) -> None:
        self._scope, self._narrowing, self._catches = scope, narrowing, catches

    def _do(self, name: str, kind: str, carry_out: Callable[[Call], R], effect: object = None) -> R:
        scope = self._scope
        scope.raise_if_stopped()
        self._check_place(name)
        # Calls are numbered in order, which nested or concurrent calls would not keep.
        if not scope.busy.acquire(blocking=False):
            raise self._refuse(name, _nested(name, scope))
        call = None
        try:
            scope.calling = name
            call = Call.begin(scope, name, kind, self._narrowing)
            call.catches = self._catches
            if kind in _UNDOABLE:
                scope.written.setdefault(name, []).append((call.path, kind, effect))
            result = raising.around(call, carry_out) if raising.applies(call) else carry_out(call)
            if scope.held:
                assume.use_up(call)
            return result
        except (TimedOut, Failed):
            raise
        except Exception as error:
            if isinstance(error, Trouble) and (error._records or scope.history):
                raise
            raise self._refuse(name, error, call) from None
        finally:
            scope.calling = ""
            scope.busy.release()

    def _check_place(self, name: str) -> None:
        scope = self._scope
        if (here := running_on()) != scope.runs_on:
            if here[0] == scope.runs_on[0]:
                why = "inside an event loop. Make it from plain code; its function may be async def"
            elif scope.busy.locked() and scope.last_call and scope.last_call.kind == "batch":
                raise self._refuse(name, _nested(name, scope))
            else:
                why = "from a thread of the workflow's own. Use run.each with parallel= instead"
            raise self._refuse(name, WorkflowMistake(f"{name} is called {why}."))
        if connections.in_transaction():
            why = "inside transaction.atomic(), but its record must commit at once"
            raise self._refuse(name, WorkflowMistake(f"{name} is called {why}."))

    def _refuse(self, name: object, error: Exception, call: Call | None = None) -> BaseException:
        """A refusal stops the scope as a pause does, so that no `except` can hide it."""
        scope = self._scope
        at = call or Call(scope, f"{scope.path}/~refused", clean(name, 200), "")
        stop = failures.stop_for(at, error)
        if isinstance(stop, ScopeSuspended) and stop.blocker and stop.blocker.path == at.path:
            stop.blocker.refused = True
            if at.kind in ("effect", Kind.CHILD):
                stop.blocker.detail = stop.blocker.detail | {"calls": [detail_of(at)]}
        return stop

    @property
    def id(self) -> str:
        return str(self._scope.execution.run.id)

    def _step(
        self, name: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if isinstance(fn, EffectDefinition):
            a, kind = ("a", "transaction") if fn.is_transaction else ("an", "effect")
            mistake = WorkflowMistake(f"{fn.label} is {a} {kind}: call it with run.{kind}.")
            raise self._refuse(name, mistake)
        return self._do(name, Kind.STEP, lambda call: step.run_step(call, fn, args, kwargs))

    def _effect(
        self,
        name: str,
        eff: EffectDefinition[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        if not isinstance(eff, EffectDefinition):
            mistake = WorkflowMistake(f"{name} needs a function that is decorated with @effect.")
            raise self._refuse(name, mistake)
        return self._do(
            name, "effect", lambda call: run_effect(Write(call, eff, args, kwargs)), eff
        )

    def _transaction(
        self, name: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        workflow = self._scope.execution.workflow
        try:
            former = workflow.aliases.get(name, ()) if workflow else ()
            definition = transaction_of(fn, (name, *former))
        except Exception as error:
            raise self._refuse(name, error) from None
        return self._effect(name, definition, args, kwargs)

    def each(
        self,
        name: str,
        items: Iterable[T],
        fn: Callable[[Context, T], R],
        key: Callable[[T], object] | None = None,
        parallel: int = 1,
        *,
        former_key: Callable[[T], object] | None = None,
        breaker: int | None = None,
    ) -> Results[R]:
        failure = None
        # A generator may make calls of its own, which it cannot once the batch has begun.
        if isinstance(items, Iterable) and not isinstance(items, Sized):
            self._scope.raise_if_stopped()
            try:
                items = list(islice(items, MAX_ITEMS + 1))
            except Exception as error:
                failure = error

        def body(scope: Scope, item: T) -> R:
            return fn(LiveContext(scope, self._narrowing, self._catches), item)

        def carry_out(call: Call) -> Results[R]:
            keys, call.target = (key, former_key), fn
            if inspect.iscoroutinefunction(fn):
                raise WorkflowMistake(
                    f"The function of {name} is a plain def; its steps may be async def."
                )
            if not all(each is None or callable(each) for each in keys):
                raise WorkflowMistake(
                    f"The key of {name} is a function of the item, as in key=lambda item: item.id."
                )
            if failure:
                raise failure
            codec = codec_of(fn)
            return run_each(call, items, body, lambda _: codec, keys, parallel, breaker)

        return self._do(name, "batch", carry_out)

    def gather(self, name: str, /, **branches: Callable[[Context], Any]) -> dict[str, Any]:
        def context_of(scope: Scope) -> Context:
            return LiveContext(scope, self._narrowing, self._catches)

        return self._do(name, "batch", lambda call: gather.gather(call, branches, context_of))

    def continue_as_new(self, /, **given: Any) -> NoReturn:
        self._unconditional._do(continuing.NAME, "", lambda call: continuing.prepare(call, given))
        raise Continued

    def patched(self, name: str) -> bool:
        known, title = self._scope.patches, f"Code change {name}"
        self._scope.raise_if_stopped()
        if title not in known:
            known[title] = self._unconditional._do(title, Kind.PATCH, patches.patched)
        return known[title]

    def publish(self, name: str, value: object) -> None:
        self._unconditional._do(
            f"Publish {name}", Kind.PUBLISH, lambda call: publish.publish(call, name, value)
        )

    def skip(self, key: object, reason: str) -> None:
        self._scope.raise_if_stopped()
        self._check_place("skip")
        try:
            leave_out(self._scope, str(key), reason)
        except Exception as error:
            raise self._refuse("skip", error) from None

    def assume(
        self,
        name: str,
        probe: Callable[..., Awaitable[R]] | Callable[..., R],
        *args: Any,
        tolerance: Tolerance | None = None,
        max_age: float | None = None,
        every: float | None = None,
        auto_refresh: bool = False,
        until: str | None = None,
    ) -> R:
        rest = {"tolerance": tolerance, "max_age": max_age, "auto_refresh": auto_refresh}
        value: R = self._do(
            name,
            "assumption",
            lambda call: assume.assume(call, probe, args, every, until=until, **rest),
        )
        return value

    def resting_on(self, *assumptions: str | tuple[str | int, ...]) -> Context:
        return LiveContext(self._scope, assumptions, self._catches)

    def catching(self, *kinds: FailureKind) -> Context:
        try:
            return LiveContext(self._scope, self._narrowing, catching.kinds_of(kinds))
        except WorkflowMistake as error:
            raise self._refuse("catching", error) from None

    def undo(self, name: str) -> None:
        with self._between_calls(f"Undo {name}"):
            sagas.undo(self._scope, name)

    @contextmanager
    def saga(self) -> Iterator[None]:
        scope, error = self._scope, None
        with self._between_calls("The saga"):
            block = Block(len(scope.held))
            scope.blocks = (*scope.blocks, block)
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
        finally:
            scope.blocks = tuple(each for each in scope.blocks if each is not block)
        if error and failures.is_shutdown(error):
            raise error
        with self._between_calls("The saga"):
            error = sagas.leave(scope, block, error)
        if error:
            raise error

    @contextmanager
    def _between_calls(self, name: str) -> Iterator[None]:
        """For work on the scope that has no call of its own, under the same guards."""
        scope = self._scope
        scope.raise_if_stopped()
        self._check_place(name)
        if not scope.busy.acquire(blocking=False):
            raise self._refuse(name, _nested(name, scope))
        try:
            scope.calling = name
            yield
        except Exception as error:
            raise self._refuse(name, error) from None
        finally:
            scope.calling = ""
            scope.busy.release()

    def review(
        self, name: str, artifact: object, *, evidence: Mapping[str, Any] | None = None
    ) -> Verdict:
        return self._do(name, Kind.REVIEW, lambda c: review.review(c, artifact, evidence or {}))

    def ask(self, name: str, schema: type[T] | Mapping[str, Any], *, prompt: str = "") -> T:
        answer: T = self._do(name, Kind.ASK, lambda call: ask.ask(call, schema, prompt))
        return answer

    def sleep(self, name: str, seconds: When) -> None:
        self._unconditional._do(name, Kind.SLEEP, lambda call: waits.sleep(call, seconds))

    def wait_for(self, name: str, timeout: When | None = None, *, default: Any = NO_DEFAULT) -> Any:
        return self._unconditional._do(
            name, Kind.SIGNAL, lambda call: waits.wait_for(call, timeout, default)
        )

    def wait_any(
        self,
        name: str,
        *signals: str,
        timeout: When | None = None,
        default: Any = NO_DEFAULT,
    ) -> tuple[str, Any]:
        first: tuple[str, Any] = self._unconditional._do(
            name, Kind.ANY_SIGNAL, lambda call: waits.wait_any(call, signals, timeout, default)
        )
        return first

    def _child(self, name: str, workflow: Workflow[Any] | str, given: dict[str, Any]) -> Any:
        return self._do(name, Kind.CHILD, lambda call: children.run_child(call, workflow, given))

    def secret(self, name: str) -> Secret:
        return self._unconditional._do(
            f"Credential {name}", Kind.CREDENTIAL, lambda call: resources.secret(call, name)
        )

    def spend(self, budget: str, amount: Decimal | float) -> None:
        self._unconditional._do(
            f"Spend {budget}", Kind.SPEND, lambda call: resources.spend(call, budget, amount)
        )

    def artifact(
        self,
        name: str,
        content: object,
        kind: ArtifactKind = "working",
        *,
        partial: bool = False,
        validate: Callable[[Any], bool] | None = None,
    ) -> Artifact:
        return self._do(
            name, Kind.ARTIFACT, lambda call: artifact.keep(call, content, kind, partial, validate)
        )

    @property
    def _unconditional(self) -> "LiveContext":
        """For calls that no change in the world can make stale."""
        return LiveContext(self._scope, ())


def _nested(name: str, scope: Scope) -> WorkflowMistake:
    return WorkflowMistake(
        f"{name} is called on a context that is still in {scope.calling}. In a batch, use the "
        "item's context; a step or an effect makes no calls of its own."
    )
