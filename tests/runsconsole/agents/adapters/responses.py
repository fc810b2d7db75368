"""Translates between OpenAI's chat protocol and its Responses API, the default of some clients."""

USAGE = {
    "input_tokens": 90,
    "output_tokens": 10,
    "total_tokens": 100,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}


def messages_of(request):
    messages = []
    for item in request["input"]:
        if item.get("type") == "function_call_output":
            messages.append({"role": "tool", "content": item["output"]})
        elif item.get("role", "assistant") != "assistant":
            messages.append(item)
        elif messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant"})
    return messages


def response_of(completion):
    message, name, output = completion["choices"][0]["message"], completion["id"], []
    if text := message["content"]:
        part = {"type": "output_text", "text": text, "annotations": []}
        output.append({"type": "message", "id": name, "role": "assistant", "content": [part]})
    output += [
        {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"]}
        | call["function"]
        for call in message["tool_calls"] or ()
    ]
    return {
        "id": name,
        "object": "response",
        "created_at": completion["created"],
        "model": completion["model"],
        "status": "completed",
        "output": [item | {"status": "completed"} for item in output],
        "usage": USAGE,
    }


def events_of(response):
    begun = response | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(response["output"]):
        at = {"output_index": index}
        empty = item | {"content": []} if item["type"] == "message" else item
        events.append({"type": "response.output_item.added", "item": empty, **at})
        for part in item.get("content", ()):
            delta = {"item_id": item["id"], "content_index": 0, "delta": part["text"]}
            events.append({"type": "response.output_text.delta", "logprobs": [], **delta, **at})
        events.append({"type": "response.output_item.done", "item": item, **at})
    events.append({"type": "response.completed", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]
