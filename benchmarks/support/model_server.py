"""A service that runs one model at a time. POST /load takes its runtime, files and threads; /run runs it."""

import json
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np

# A run returns the seconds of sound that it made, if it makes any.
Model = Callable[[], float | None]
_WHISPER_TOKENS = 55  # What was said in the published clip.


def ncnn_network(files: list[str], threads: int, side: int) -> Model:
    import ncnn

    net, image = ncnn.Net(), ncnn.Mat((side, side, 3))
    net.opt.num_threads = threads
    net.load_param(files[0])
    net.load_model(ncnn.DataReaderFromEmpty())
    image.fill(0.01)

    def run() -> None:
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], image)
            for name in net.output_names():
                extractor.extract(name)

    return run


def _session(file: str, threads: int):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(file, options)


def onnx_network(files: list[str], threads: int, side: int) -> Model:
    session, image = _session(files[0], threads), np.ones((1, 3, side, side), np.float32)
    return lambda: session.run(None, {"image": image}) and None


def whisper(files: list[str], threads: int, side: int) -> Model:
    encoder, decoder = (_session(file, threads) for file in files)

    def run() -> None:
        heard = encoder.run(None, {"sound": np.ones((1, 80, 3000), np.float32)})
        keys = values = np.zeros((4, 1, 448, 384), np.float32)
        for place in range(_WHISPER_TOKENS):
            said = {"token": np.array([[place]]), "place": np.array([place]), "keys": keys, "values": values}
            _, keys, values = decoder.run(None, said | {"heard_keys": heard[0], "heard_values": heard[1]})

    return run


def piper(files: list[str], threads: int, side: int) -> Model:
    session, phonemes = _session(files[0], threads), np.random.default_rng(0).integers(14, 60, (1, 160))
    phonemes[0, 1::2] = 0
    feed = {"input": phonemes, "input_lengths": np.array([160]), "scales": np.array([0.667, 1, 0], "f4")}
    return lambda: session.run(None, feed)[0].size / 22050


def kokoro(files: list[str], threads: int, side: int) -> Model:
    session, phonemes = _session(files[0], threads), np.random.default_rng(0).integers(43, 68, (1, 24))
    feed = {"input_ids": phonemes, "style": np.zeros((1, 256), "f4"), "speed": np.ones(1, "f4")}
    return lambda: session.run(None, feed)[0].size / 24000


def plain_python(files: list[str], threads: int, side: int) -> Model:
    rows = [{"id": number, "text": f"row {number * 7919 % 1000}"} for number in range(1000)]

    def run() -> None:
        for _ in range(30):
            sorted(row["text"].upper() for row in json.loads(json.dumps(rows)) if row["id"] % 3)

    return run


LOADERS = {each.__name__: each for each in (ncnn_network, onnx_network, whisper, piper, kokoro, plain_python)}


class Handler(BaseHTTPRequestHandler):
    model: Model | None = None

    def do_POST(self) -> None:
        order, sound = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), None
        wall, cpu = time.monotonic(), time.thread_time()
        if self.path == "/load":
            Handler.model = None  # Two would not fit on a small board.
            Handler.model = LOADERS[order.pop("loader")](**order)
        else:
            sound = Handler.model()
        slowdown = (time.monotonic() - wall) / (time.thread_time() - cpu)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"sound": sound, "slowdown": slowdown}).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    HTTPServer(("", 8000), Handler).serve_forever()
