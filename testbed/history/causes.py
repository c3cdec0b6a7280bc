"""Names a failure without its message, which may quote an input or a reply, for files that are shared."""

import traceback

STREAM_ERROR = "the stream reported an error"
UNFIT_REQUEST = "the request does not fit its method"


def kind_and_line(error: BaseException, file: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return type(error).__name__ + (f" (line {lines[-1]})" if lines else "")


def kind_of(error: str, from_locustfile: bool) -> str:
    """Of a request's `error`. Only these hold words that are not the testbed's, after a colon."""
    return (
        error.partition(": ")[0]
        if from_locustfile or error.startswith((STREAM_ERROR, UNFIT_REQUEST))
        else error
    )
