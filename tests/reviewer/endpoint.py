"""A stand-in for an OpenAI-compatible chat endpoint."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from streamnb.review.chat import Chat

DESCRIPTION = "This is a gardeners' forum. Adverts, prizes and loans are spam {even small ones}."
KEY = "synthetic-key-5f3a"


def completion(content):
    return json.dumps({"choices": [{"message": {"role": "assistant", "content": content}}]}).encode()


class Endpoint(ThreadingHTTPServer):
    """`answer` gets a message's text. It gives the reply's content, or a status, headers and a body, or the
    pieces of a whole response."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda text: "spam" if "prize" in text else "ham"
        self.requests, self.texts, self.closing = [], [], threading.Event()

    def chat(self, seconds=60):
        return Chat(self.url, "small", DESCRIPTION, KEY, seconds)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = json.loads(body["messages"][-1]["content"].partition("\n")[0]).get("text")
        self.server.requests.append((self.path, self.headers, body))
        self.server.texts.append(text)
        answer = self.server.answer(text)
        answer = (200, {}, completion(answer)) if isinstance(answer, str | None) else answer
        if isinstance(answer, tuple):
            status, headers, content = answer
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            answer = [
                f"HTTP/1.1 {status} X\r\n{lines}Content-Length: {len(content)}\r\n\r\n".encode(),
                content,
            ]
        with suppress(OSError):
            for piece in answer:
                self.wfile.write(piece)
