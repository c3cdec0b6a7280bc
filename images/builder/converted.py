"""Samples whose model is converted, and whose inputs are generated, by tools that stay out of the image."""

import shutil
import sys
import tempfile
from pathlib import Path

from builder import base, engine
from builder.bytecode import precompile
from builder.commands import run
from builder.samples import IMAGES, WHEEL_PLATFORMS, Sample

CONVERTED = {
    sample.name: sample for sample in [Sample("speech", "voice_notes"), Sample("vision", "photo_labels")]
}
_DOCKERFILE = IMAGES / "converted.Dockerfile"


class ConvertedBuilder:
    """Beside its package, `images/NAME/` holds requirements.txt for the image and tools.txt for this host.

    The package's `model` and `inputs` modules each fill the folder that they are given.
    """

    def __init__(self, sample: Sample, scratch: Path) -> None:
        self._sample = sample
        self._tools, self._model = scratch / f"{sample.name}-tools", scratch / f"{sample.name}-model"

    def __call__(self, tag: str, architecture: str, *, force: bool = False) -> bool:
        """Return whether there was anything to build."""
        sample = self._sample
        self._make_inputs()
        name, parent = f"testbed-{sample.name}:{tag}", f"{base.REPOSITORY}:{tag}"
        sources = [*(sample.folder / sample.package).glob("*.py"), *sample.folder.glob("*.txt"), _DOCKERFILE]
        content_hash = engine.hash_inputs(IMAGES, sources, engine.require(parent, architecture).id)
        if not force and engine.is_current(name, architecture, content_hash):
            return False
        print(f"{name}: building", flush=True)
        if not self._model.exists():
            self._run_module("model", self._model)
        with tempfile.TemporaryDirectory(prefix=f"testbed-{sample.name}-") as folder:
            context = Path(folder)
            for_image = ("--python-version=3.11", f"--python-platform={WHEEL_PLATFORMS[architecture]}")
            self._install("requirements.txt", context / "wheels", *for_image)
            shutil.copytree(self._model, context / "model")
            shutil.copytree(sample.folder / sample.package, context / "app" / sample.package)
            shutil.copy(_DOCKERFILE, context / "Dockerfile")
            precompile(context / "wheels", "/opt/wheels")
            engine.build(name, architecture, content_hash, context, f"--build-arg=BASE={parent}")
        return True

    def _make_inputs(self) -> None:
        inputs = self._sample.folder / "inputs"
        if not (inputs / "rows.jsonl").exists():  # It is written last.
            print(f"{inputs}: generating", flush=True)
            self._run_module("inputs", inputs)

    def _run_module(self, module: str, target: Path) -> None:
        if not self._tools.exists():
            self._install("tools.txt", self._tools)
        command = (sys.executable, "-m", f"{self._sample.package}.{module}", target)
        run("env", f"PYTHONPATH={self._sample.folder}:{self._tools}", *command, timeout=900)

    def _install(self, requirements: str, target: Path, *options: str) -> None:
        uv = Path(sys.executable).with_name("uv")
        where = (f"--python={sys.executable}", f"--target={target}", "--link-mode=copy", *options)
        listed = f"--requirements={self._sample.folder / requirements}"
        run(uv, "pip", "install", "--quiet", "--only-binary=:all:", *where, listed, timeout=900)
