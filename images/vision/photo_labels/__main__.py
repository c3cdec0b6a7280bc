"""Serves POST /classify, which takes a photo as the multipart field `image`."""

import os
from pathlib import Path
from typing import IO

import numpy as np
import onnxruntime
from aiohttp import web
from PIL import Image, ImageOps

ABSTAIN_BELOW = float(os.environ.get("ABSTAIN_BELOW", "0.3"))  # The likeliest class's probability.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # ImageNet's.


class Classifier:
    def __init__(self, folder: Path) -> None:
        self._labels = (folder / "labels.txt").read_text(encoding="utf-8").splitlines()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The default is the host's cores, whatever the device has.
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)

    async def handle(self, request: web.Request) -> web.Response:
        upload = (await request.post()).get("image")
        if not isinstance(upload, web.FileField):
            return web.json_response({"error": "send the photo as the multipart field `image`"}, status=400)
        try:
            index, confidence = self._classify(upload.file)
        except (OSError, Image.DecompressionBombError):
            return web.json_response({"error": "the file is not an image"}, status=400)
        if confidence < ABSTAIN_BELOW:
            return web.json_response({"abstained": True, "confidence": confidence})
        answer = {"label": self._labels[index], "index": index, "number": index + 1}
        return web.json_response(answer | {"abstained": False, "confidence": confidence})

    def _classify(self, file: IO[bytes]) -> tuple[int, float]:
        photo = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
        pixels = np.asarray(photo.resize((224, 224), Image.Resampling.BICUBIC), np.float32) / 255
        batch = ((pixels - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None]
        logits = self._session.run(None, {self._session.get_inputs()[0].name: batch})[0][0]
        return int(logits.argmax()), round(float(1 / np.exp(logits - logits.max()).sum()), 3)


if __name__ == "__main__":
    app = web.Application(client_max_size=25 << 20)
    app.router.add_post("/classify", Classifier(Path(os.environ["MODEL_DIR"])).handle)
    web.run_app(app, host=os.environ.get("BIND", "0.0.0.0"), port=int(os.environ.get("PORT", "8000")))
