"""A model that knows only what its passages say."""

import time

from wire import Message, Reply, serve


def generate(message: Message) -> Reply:
    time.sleep(0.02)
    passages = message["passages"]
    return 200, {"answer": f"It is on {passages[0]}." if passages else "We do not stock that."}


serve({"/generate": generate, "/models": lambda _: (200, {"models": ["small"]})})
