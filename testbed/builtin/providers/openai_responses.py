"""OpenAI's Responses API."""

from collections.abc import AsyncIterator
from itertools import count

from testbed.builtin.asking import (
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
from testbed.builtin.providers.openai import schema_of
from testbed.builtin.routes import Call, Route, Stream, named_frame


def _asked(body: Json) -> Asked:
    messages = [Message("system", text_of(body.get("instructions")))]
    if isinstance(body.get("input"), str):
        messages.append(Message("user", body["input"]))
    else:
        messages += [
            Message(TOOL, text_of(item["output"]))
            if "output" in item
            else Message(str(item.get("role")), text_of(item))
            for item in objects_at(body, "input", required=True)
        ]
    named = object_at(body, "tool_choice").get("name")
    functions = [tool for tool in objects_at(body, "tools") if tool.get("type") == "function"]
    return Asked(
        messages,
        count_at(body, "max_output_tokens"),
        [] if body.get("tool_choice") == "none" else tools_of(functions, "parameters", only=[named]),
        bool(named) or body.get("tool_choice") == "required",
        schema_of(object_at(object_at(body, "text"), "format")),
    )


def _part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _status(answer: Answer, *, is_done: bool) -> str:
    return "in_progress" if not is_done else "incomplete" if answer.is_cut else "completed"


def _item(answer: Answer, *, is_done: bool) -> Json:
    status = _status(answer, is_done=is_done)
    if answer.tool:
        call = {"call_id": f"call_{answer.number}", "name": answer.tool, "arguments": answer.text * is_done}
        return {"id": f"fc_{answer.number}", "type": "function_call", "status": status} | call
    said = {"role": "assistant", "content": [_part(answer.text)] * is_done}
    return {"id": f"msg_{answer.number}", "type": "message", "status": status} | said


def _response(body: Json, answer: Answer, *, is_done: bool) -> Json:
    usage = {
        "input_tokens": answer.read,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": answer.written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.read + answer.written,
    }
    return {
        "id": f"resp_{answer.number}",
        "object": "response",
        "created_at": answer.created,
        "status": _status(answer, is_done=is_done),
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if is_done and answer.is_cut else None,
        "model": model_of(body),
        "output": [_item(answer, is_done=True)] * is_done,
        "parallel_tool_calls": True,
        "tool_choice": body.get("tool_choice") or "auto",
        "tools": body.get("tools") or [],
        "usage": usage if is_done else None,
    }


async def _frames(body: Json, answer: Answer) -> AsyncIterator[str]:
    numbers = count()

    def frame(kind: str, **data: object) -> str:
        return named_frame(f"response.{kind}", sequence_number=next(numbers), **data)

    for kind in ("created", "in_progress"):
        yield frame(kind, response=_response(body, answer, is_done=False))
    item = _item(answer, is_done=False)
    yield frame("output_item.added", output_index=0, item=item)
    place = {"item_id": item["id"], "output_index": 0}
    if answer.tool:
        async for token in answer.paced():
            yield frame("function_call_arguments.delta", **place, delta=token)
        yield frame("function_call_arguments.done", **place, name=answer.tool, arguments=answer.text)
    else:
        place["content_index"] = 0
        yield frame("content_part.added", **place, part=_part(""))
        async for token in answer.paced():
            yield frame("output_text.delta", **place, delta=token, logprobs=[])
        yield frame("output_text.done", **place, text=answer.text, logprobs=[])
        yield frame("content_part.done", **place, part=_part(answer.text))
    yield frame("output_item.done", output_index=0, item=_item(answer, is_done=True))
    yield frame(_status(answer, is_done=True), response=_response(body, answer, is_done=True))


async def responses(call: Call) -> Json | Stream:
    answer = call.model.answer(_asked(call.body))
    if call.body.get("stream"):
        return Stream(_frames(call.body, answer))
    await answer.finished()
    return _response(call.body, answer, is_done=True)


ROUTES = [Route("POST", "/responses", responses)]
