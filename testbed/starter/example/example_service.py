"""A help desk: it finds the note that fits a question, and has a language model word the answer.

When the model cannot be reached in time, it gives the note itself and marks the reply as degraded.
"""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

PATIENCE = 3  # Seconds. Less than the users' deadline, so that the fallback still comes in time.
NOTES = [
    "The market will open at six.",
    "The bus to town will leave on Tuesday.",
    "You can charge a phone at the library.",
    "The caretaker keeps the key to the water pump.",
    "A bag of seed will cost 40 shillings.",
    "The school term will start in January.",
]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.lower()))


def ask_model(prompt: str) -> str:
    body = json.dumps({"model": "example", "messages": [{"role": "user", "content": prompt}]}).encode()
    url = f"{os.environ['LLM_URL']}/v1/chat/completions"
    with urlopen(Request(url, body, {"Content-Type": "application/json"}), timeout=PATIENCE) as reply:
        return str(json.load(reply)["choices"][0]["message"]["content"])


class HelpDesk(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["question"]
        note = max(NOTES, key=lambda note: len(words(note) & words(question)))
        # On a thread of its own, as urlopen's timeout leaves out the name lookup, which hangs in an outage.
        asking = ThreadPoolExecutor(1).submit(ask_model, f"{question} Use this note: {note}")
        try:
            reply = {"answer": asking.result(PATIENCE), "degraded": False}
        except OSError:
            if os.environ.get("FALLBACK") == "off":
                self.send_error(502, "The model cannot be reached")
                return
            reply = {"answer": note, "degraded": True}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("", 8000), HelpDesk).serve_forever()
