"""An app on the official SDKs, with nothing set but a key. The path names the SDK. It logs each attempt."""

import json
import logging
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import openai
from google import genai

ASKED = {"model": "m", "messages": [{"role": "user", "content": "hello"}]}
gpt, claude = openai.OpenAI(api_key="none"), anthropic.Anthropic(api_key="none")
gemini = genai.Client(api_key="none", http_options={"retry_options": {"attempts": 3, "initial_delay": 0.1}})


def ask(sdk):
    if sdk == "openai":
        return [c.choices[0].delta.content or "" for c in gpt.chat.completions.create(**ASKED, stream=True)]
    if sdk == "anthropic":
        with claude.messages.stream(**ASKED, max_tokens=99) as stream:
            return list(stream.text_stream)
    return [chunk.text for chunk in gemini.models.generate_content_stream(model="m", contents="hello")]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            reply = {"answer": "".join(ask(self.path[1:]))}
        except Exception as error:
            print("gave up:", getattr(error, "code", ""), error)
            reply = {"answer": "Try later.", "degraded": True}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


logging.basicConfig(stream=sys.stdout, level=logging.INFO)  # httpx logs each request that it sends.
for each in ("openai", "anthropic", "gemini"):
    print(each, "said:", "".join(ask(each)))
ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
