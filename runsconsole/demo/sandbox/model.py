"""A model that speaks OpenAI's chat protocol and follows a script. It notes every call it bills.

A script belongs to the conversations whose prompt holds its cue. Each turn is a dict with `say`,
`calls` (pairs of a tool and its arguments), or both. The subject of a fault is `CUE/TURN`, from 1.
"""

import json
import re
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

from runsconsole.demo.sandbox.records import Record, RecordFile
from runsconsole.demo.sandbox.routing import Refusal, Reply, Request, Routes
from runsconsole.demo.sandbox.switchboard import Switchboard

_DIRECTION = "A new direction from the operator: "


class ScriptedModel:
    def __init__(self, folder: Path) -> None:
        self._scripts = RecordFile(folder / "model_scripts.jsonl")
        self._calls = RecordFile(folder / "model_calls.jsonl")
        self._faults = Switchboard()

    def routes(self) -> Routes:
        return {
            ("POST", "/scripts"): self._learn,
            ("POST", "/v1/chat/completions"): self._complete,
            ("GET", "/calls"): lambda request: Reply(self._calls.all()),
            **self._faults.routes(),
        }

    def _learn(self, request: Request) -> Reply:
        """`directed` is an extra turn that follows a direction, with `{direction}` filled in."""
        script = {"turns": request.field("turns", list), "directed": request.body.get("directed")}
        return Reply(self._scripts.append(request.field("cue", str), script), 201)

    def _complete(self, request: Request) -> Reply:
        messages = request.field("messages", list)
        prompt = next((str(each["content"]) for each in messages if each["role"] == "user"), "")
        script = next((each for each in self._scripts.all() if each["key"] in prompt), None)
        if script is None:
            raise Refusal(400, "No script has a cue that is in this prompt.")
        number = 1 + sum(each["role"] == "assistant" for each in messages)
        turn, subject = _turn(script, messages), f"{script['key']}/{number}"

        def bill() -> Reply:
            call = self._calls.append(subject, {"cue": script["key"], "turn": number})
            completion = completion_of(call["id"], turn, messages)
            streams = request.body.get("stream")
            return Reply(chunks_of(completion), as_events=True) if streams else Reply(completion)

        return self._faults.write(subject, bill)


def _direction(script: Record, message: Record) -> str:
    text = str(message.get("content"))
    return (
        text.removeprefix(_DIRECTION) if script["directed"] and text.startswith(_DIRECTION) else ""
    )


def _turn(script: Record, messages: list[Record]) -> Any:
    if direction := _direction(script, messages[-1]):
        filled = json.dumps(script["directed"]).replace("{direction}", json.dumps(direction)[1:-1])
        return json.loads(filled)
    taken = sum(
        message["role"] == "assistant" and not _direction(script, before)
        for before, message in pairwise(messages)
    )
    if taken >= len(script["turns"]):
        raise Refusal(400, f"The script ends after {len(script['turns'])} turns.")
    return script["turns"][taken]


def completion_of(number: int, turn: Record, messages: list[Record]) -> Record:
    calls = [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(turn.get("calls", ()))
    ]
    message = {"role": "assistant", "content": turn.get("say"), "tool_calls": calls or None}
    read, written = len(json.dumps(messages)) // 4, len(json.dumps(turn)) // 4
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": "scripted",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
        ],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def chunks_of(completion: Record) -> list[Record]:
    """The same completion as a stream: a word at a time, then its calls, then its usage."""
    [choice] = completion["choices"]
    words = re.findall(r"\S+\s*", choice["message"]["content"] or "")
    calls = [{"index": n, **call} for n, call in enumerate(choice["message"]["tool_calls"] or ())]
    deltas: list[Record] = [{"role": "assistant"}, *({"content": word} for word in words)]
    deltas += [{"tool_calls": [call]} for call in calls]
    choices: list[Record] = [{"index": 0, "delta": delta} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    chunk = {**completion, "object": "chat.completion.chunk"}
    return [
        *({**chunk, "choices": [each], "usage": None} for each in choices),
        chunk | {"choices": []},
    ]
