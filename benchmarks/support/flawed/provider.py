"""A model that knows every answer: the gateway's primary, and its standby."""

import time

from facts import FACTS
from wire import Message, Reply, serve


def answer(message: Message) -> Reply:
    time.sleep(0.02)
    return 200, {"answer": FACTS[message["question"]], "logprobs": [-0.125] * 80}


serve({"/answer": answer})
