"""Anthropic's messages."""

from collections.abc import AsyncIterator

from testbed.builtin.asking import (
    MODEL,
    TOOL,
    Asked,
    Json,
    Message,
    count_at,
    model_of,
    object_at,
    objects_at,
    text_of,
    tools_of,
)
from testbed.builtin.model import Answer
from testbed.builtin.routes import Call, Route, Stream, named_frame


def _message_of(message: Json) -> Message:
    blocks = objects_at(message, "content") if isinstance(message.get("content"), list) else []
    is_result = any(block.get("type") == "tool_result" for block in blocks)
    return Message(TOOL if is_result else str(message.get("role")), text_of(message))


def _asked(body: Json) -> Asked:
    messages = map(_message_of, objects_at(body, "messages", required=True))
    choice = object_at(body, "tool_choice")
    # Those with no schema are run by the provider itself.
    declared = [tool for tool in objects_at(body, "tools") if "input_schema" in tool]
    wanted = object_at(object_at(body, "output_config"), "format") or object_at(body, "output_format")
    return Asked(
        [Message("system", text_of(body.get("system"))), *messages],
        count_at(body, "max_tokens"),
        [] if choice.get("type") == "none" else tools_of(declared, "input_schema", only=[choice.get("name")]),
        choice.get("type") in ("any", "tool"),
        object_at(wanted, "schema") or None,
    )


def _block(answer: Answer, *, is_done: bool) -> Json:
    if answer.tool is None:
        return {"type": "text", "text": answer.text * is_done}
    arguments = answer.arguments if is_done else {}
    return {"type": "tool_use", "id": f"toolu_{answer.number}", "name": answer.tool, "input": arguments}


async def messages(call: Call) -> Json | Stream:
    answer = call.model.answer(_asked(call.body))
    common = {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": model_of(call.body),
    }
    reason = "tool_use" if answer.tool else "max_tokens" if answer.is_cut else "end_turn"
    ending = {"stop_reason": reason, "stop_sequence": None}
    usage = {"input_tokens": answer.read, "output_tokens": answer.written}

    async def frames() -> AsyncIterator[str]:
        opening = {"content": [], "usage": usage | {"output_tokens": 1}} | dict.fromkeys(ending)
        yield named_frame("message_start", message=common | opening)
        yield named_frame("content_block_start", index=0, content_block=_block(answer, is_done=False))
        yield named_frame("ping")
        kind, key = ("input_json_delta", "partial_json") if answer.tool else ("text_delta", "text")
        async for token in answer.paced():
            yield named_frame("content_block_delta", index=0, delta={"type": kind, key: token})
        yield named_frame("content_block_stop", index=0)
        yield named_frame("message_delta", delta=ending, usage=usage)
        yield named_frame("message_stop")

    if call.body.get("stream"):
        return Stream(frames())
    await answer.finished()
    return {**common, "content": [_block(answer, is_done=True)], **ending, "usage": usage}


async def count_tokens(call: Call) -> Json:
    return {"input_tokens": _asked(call.body).tokens}


async def model(call: Call) -> Json:
    name = call.named or MODEL
    return {"type": "model", "id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z"}


async def models(call: Call) -> Json:
    return {"data": [await model(call)], "has_more": False, "first_id": MODEL, "last_id": MODEL}


ROUTES = [
    Route("POST", "/messages", messages),
    Route("POST", "/messages/count_tokens", count_tokens, is_work=False),
    Route("GET", "/models", models, is_work=False),
    Route("GET", "/models/(?P<model>.+)", model, is_work=False),
]
