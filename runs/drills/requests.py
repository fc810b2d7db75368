"""Tells a POST that only asks, such as a model call, from one that writes."""

import json
import re

_ASKS = re.compile(
    r"search|query|lookup|find|chat|completions?|complete|embed(dings?)?|generate(content)?|"
    r"(stream)?generatecontent|infer(ence)?|predict|classify|translate|summari[sz]e|(re)?rank|"
    r"score|analy[sz]e|extract|validate|ask|token|moderations|transcriptions|converse|llm|models?"
)
_TELLS = {"post", "send", "create", "add", "update", "delete"}
_PROMPTS = {"prompt", "contents", "inputs", "jsonrpc"}


def only_asks(path: str, body: bytes) -> bool:
    last = path.partition("?")[0].rstrip("/").rpartition("/")[2]
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+", last)}
    if words & _TELLS:
        return False
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        data = None
    if isinstance(data, dict):
        if isinstance(query := data.get("query"), str):
            return not query.lstrip().lower().startswith(("mutation", "insert", "update", "delete"))
        if _is_prompt(data):
            return True
    return any(_ASKS.fullmatch(word) for word in words)


def _is_prompt(data: dict[str, object]) -> bool:
    messages = data.get("messages")
    if isinstance(messages, list) and any(isinstance(m, dict) and "role" in m for m in messages):
        return True
    # "model" alone may as well be that of a car on order.
    return bool(data.keys() & _PROMPTS) or {"model", "input"} <= data.keys()
