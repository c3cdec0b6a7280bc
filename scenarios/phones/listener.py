"""A stand-in for a streaming speech server. It speaks as Vosk's does, and hears keypad tones."""

from aiohttp import WSMsgType, web
from keypad import keys_in


async def listen(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    rate, sound = 8000, b""
    async for message in socket:
        if message.type is WSMsgType.BINARY:
            sound += message.data
            await socket.send_json({"partial": keys_in(memoryview(sound).cast("h"), rate)})
        elif "config" in message.json():
            rate = message.json()["config"]["sample_rate"]
        else:
            await socket.send_json({"text": keys_in(memoryview(sound).cast("h"), rate)})
            await socket.close()
    return socket


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/", listen)
    web.run_app(app, host="0.0.0.0", port=2700)
