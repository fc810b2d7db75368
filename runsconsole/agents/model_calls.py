"""Each model call is a step that stores its response alone, so storage follows the conversation."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from runs.authoring.errors import Retryable
from runs.authoring.steps import step
from runs.serialization.plain import shown
from runs.system.event_loops import lent_thread
from runsconsole.agents.session import Session

if TYPE_CHECKING:
    from runs.agents.directions import Direction

DIRECTION = "A new direction from the operator: "
SAID, ARGUMENTS = 2000, 400
_CHARACTERS_PER_TOKEN = 4


@dataclass
class Reply:
    """A model's response, in the terms of the run's page and its budget."""

    said: str = ""
    calls: Sequence[tuple[str, Any]] = ()
    """The tools that it asks for, with their arguments."""
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    is_estimated: bool = False

    def estimate_if_uncounted(self, sent: object) -> "Reply":
        """Some servers report no usage, above all in a stream. No budget would stop those."""
        if not self.input_tokens + self.output_tokens:
            self.is_estimated = True
            self.input_tokens = len(str(sent)) // _CHARACTERS_PER_TOKEN
            self.output_tokens = len(f"{self.said}{self.calls}") // _CHARACTERS_PER_TOKEN
        return self

    def cost(self) -> Decimal | None:
        """In US dollars, by the price list that is installed. None if the model is not on it."""
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cache_read_tokens=self.cached_tokens,
        )
        try:
            return calc_price(usage, self.model).total_price
        except (LookupError, ValueError):
            return None


@dataclass
class Turn:
    """What one call of an agent said to its model, and heard back."""

    directions: "list[Direction]" = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    kept: dict[str, Any] = field(default_factory=dict)
    """What the adapter needs in order to give the same response again."""

    @property
    def told(self) -> list[str]:
        return told(self.directions)


def told(directions: "Sequence[Direction]") -> list[str]:
    return [DIRECTION + each["text"] for each in directions]


class ModelCalls:
    """The calls of one conversation, which hears each direction once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.heard = 0
        self.replaying = False
        """Whether the latest response came from its record."""

    async def call(self, respond: Callable[[Turn], Awaitable[None]]) -> dict[str, Any]:
        """The record of the next call. If there is none yet, `respond` fills in the turn."""
        from runs.agents import calls  # needs Django, which defining an agent does not

        session, live = self._session, self._session.live()
        self.replaying, limit = True, session.policy.model_timeout

        async def converse() -> Turn:
            lent_thread.set(None)  # It is needed to store the tokens as they come.
            turn = Turn(await live.directions(self.heard))
            await respond(turn)
            return turn

        @step(timeout=limit)
        def ask(task: str) -> Any:
            self.replaying = False
            session.policy.check(session.tools)
            try:
                return self.record_of(live.run(converse, limit))
            except Unanswered as error:
                raise calls.Withdrawn(error) from None
            except Exception as error:
                raise judged(error) from error.__cause__

        def make() -> Any:
            # Known by its task and its number. The messages hold timestamps, and instructions
            # that may name the time of day; all else in them comes from earlier records.
            name, task = session.names.model_call, session.task.digest
            with calls.spending(session.run, session.budget):
                record = calls.tentative_step(session.run, name, session.declared(ask), task)
            live.speech.finish()
            return record

        record = await session.ask(make)
        if isinstance(record, Unanswered):
            raise record.error
        await self._count(record)
        return dict(record)

    async def note(self, record: dict[str, Any]) -> None:
        """Record and count a model call that was made inside another call."""
        session = self._session
        await session.step(session.names.model_call, lambda _: record, session.task.digest)
        await self._count(record)

    def record_of(self, turn: Turn) -> dict[str, Any]:
        """Pages read the first three fields without loading the rest."""
        from runs.agents import calls

        session = self._session
        is_uncounted = any(reply.is_estimated for reply in turn.replies)
        if is_uncounted and calls.has_limit(session.run, session.budget):
            session.policy.streaming.is_on = False  # A plain response has the server's own count.
        costs = [cost for reply in turn.replies if (cost := reply.cost()) is not None]
        return {
            "heard": turn.directions[-1]["id"] if turn.directions else self.heard,
            "tokens": sum(reply.input_tokens + reply.output_tokens for reply in turn.replies),
            "cost": f"{sum(costs):f}" if costs else None,
            "directions": turn.directions,
            "said": shown("\n\n".join(filter(None, (each.said for each in turn.replies))), SAID),
            "calls": [
                [tool, _brief(arguments)]
                for reply in turn.replies
                for tool, arguments in reply.calls
            ],
            **turn.kept,
        }

    async def _count(self, record: dict[str, Any]) -> None:
        await self._session.ask(self._session.run.spend, self._session.budget, record["tokens"])
        self.heard = record["heard"]


class Unanswered(Exception):
    """From `respond`: give this error to the agent, which may turn to another model.

    Nothing is recorded, and the next call takes this one's place.
    """

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error))
        self.error = error


def judged(error: Exception) -> Exception:
    """A model's error as the engine should take it: retried if it may pass."""
    if not _may_pass(error):
        return error
    return Retryable(str(error), getattr(error, "retry_after", None))


# By name, so that no client library need be installed.
_PASSING = {
    *("ModelConnectionError", "ModelRateLimitError", "ModelRequestTimeout", "ModelServerError"),
    *("ModelUnavailableError", "APIConnectionError"),
}


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):  # every model of a fallback chain failed
        return any(map(_may_pass, error.exceptions))
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if "ModelQuotaExceededError" in kinds or getattr(error, "code", "") == "insufficient_quota":
        return False
    status = getattr(error, "status_code", None)
    busy = isinstance(status, int) and (status in (408, 429) or status >= 500)
    return busy or not kinds.isdisjoint(_PASSING)


def _brief(arguments: Any) -> str:
    from runs.agents import entries

    return shown(entries.listed(entries.parsed(arguments)), ARGUMENTS)
