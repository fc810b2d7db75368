"""A model behind OpenAI's two protocols, on loopback. It follows scripts and notes its bills."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from runsconsole.demo.sandbox.model import chunks_of, completion_of
from tests.runsconsole.agents.adapters import responses
from tests.support.receiver import Gate

USAGE = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}


class Chat(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.scripts, self.billed, self.heard, self.gates, self.refusals = {}, [], [], {}, []
        self.breaks = 0
        """How many of the next responses lose their connection after two words."""
        self.stops_after = None
        """The next stream ends after so many chunks, as if it were whole."""
        self.on_stream = None
        """A status with which it refuses streams, "ignore", or "uncounted" for no usage in them."""
        self.streams_asked = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        for gate in self.gates.values():
            gate.release()
        self.shutdown()
        self.server_close()

    def script(self, prompt, *turns):
        """Each turn is a text, a `(tool, arguments)`, or a list of those."""
        self.scripts[prompt] = [turn if isinstance(turn, list) else [turn] for turn in turns]

    def hold(self, turn, words):
        """Stop that turn's response after so many words, until the gate is released."""
        self.gates[turn, words] = Gate()
        return self.gates[turn, words]

    def turns(self, prompt):
        return [turn for asked, turn in self.billed if asked == prompt]


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        chat = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if chat.refusals:
            self.send_error(chat.refusals.pop())
            return
        chat.streams_asked += bool(request.get("stream"))
        if request.get("stream") and isinstance(chat.on_stream, int):
            self.send_error(chat.on_stream)
            return
        is_chat = "messages" in request
        messages = request["messages"] if is_chat else responses.messages_of(request)
        chat.heard = [_text(each) for each in messages if each["role"] in ("user", "tool")]
        prompt, number = chat.heard[0], sum(each["role"] == "assistant" for each in messages)
        chat.billed.append((prompt, number))
        parts = chat.scripts[prompt][number]
        turn = {
            "say": "".join(part for part in parts if isinstance(part, str)) or None,
            "calls": [part for part in parts if not isinstance(part, str)],
        }
        whole = completion_of(len(chat.billed), turn, messages)
        whole |= {"usage": USAGE, "model": request["model"]}
        whole = whole if is_chat else responses.response_of(whole)
        streams = request.get("stream") and chat.on_stream != "ignore"
        self.send_response_only(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        if breaks := streams and chat.breaks:
            chat.breaks -= 1
            self.send_header("Content-Length", "99999")
        self.end_headers()
        if not streams:
            self.wfile.write(json.dumps(whole).encode())
            return
        for words, chunk in enumerate(chunks_of(whole) if is_chat else responses.events_of(whole)):
            if words == chat.stops_after:
                chat.stops_after = None
                return
            if chat.on_stream == "uncounted":
                chunk.pop("usage", None)
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            if gate := chat.gates.get((number, words)):
                gate(request)
            if breaks and words == 2:
                return
        self.wfile.write(b"data: [DONE]\n\n")

    def handle(self):
        with suppress(ConnectionError):  # Tests kill callers on purpose.
            super().handle()

    def log_message(self, *args):
        pass
