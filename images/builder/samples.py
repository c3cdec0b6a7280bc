"""The sample systems' images. Wheels and models are fetched on the host, so no Dockerfile runs anything."""

import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from builder import base, engine
from builder.bytecode import precompile
from builder.commands import BuildError, run

IMAGES = Path(__file__).parent.parent
WHEEL_PLATFORMS = {"amd64": "x86_64-manylinux_2_36", "arm64": "aarch64-manylinux_2_36"}  # Debian 12's glibc


@dataclass(frozen=True)
class Sample:
    """`images/NAME/` holds its Dockerfile, its requirements.txt and its package.

    `python -m PACKAGE.model FOLDER` must put the model's files in FOLDER.
    """

    name: str
    package: str

    @property
    def folder(self) -> Path:
        return IMAGES / self.name


SAMPLES = {sample.name: sample for sample in [Sample("rag", package="clinic_rag")]}


class NoModelsError(BuildError):
    """A sample's models could not be fetched, or not in time."""


@dataclass
class SampleBuilder:
    sample: Sample
    scratch: Path
    with_models: bool = True
    patience: float = 900  # For fetching the models, in seconds.

    @cached_property
    def models(self) -> Path:
        """Fetched once, for both architectures."""
        folder, module = self.scratch / f"{self.sample.name}-model", f"{self.sample.package}.model"
        folder.mkdir(exist_ok=True)
        try:
            self.run_module(module, folder, timeout=self.patience)
        except BuildError as error:
            raise NoModelsError(str(error)) from None
        return folder

    def run_module(self, module: str, *arguments: Path, timeout: float, **variables: Path) -> None:
        settings = (
            f"{name}={value}" for name, value in ({"PYTHONPATH": self.sample.folder} | variables).items()
        )
        run("env", *settings, sys.executable, "-m", module, *arguments, timeout=timeout, name=module)

    def __call__(self, tag: str, architecture: str, *, force: bool = False) -> bool:
        """Return whether there was anything to build."""
        sample = self.sample
        name, parent = f"testbed-{sample.name}:{tag}", f"{base.REPOSITORY}:{tag}"
        sources = [
            path
            for path in (sample.folder / sample.package).rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        ]
        recipe = [sample.folder / "Dockerfile", sample.folder / "requirements.txt", Path(__file__)]
        facts = engine.require(parent, architecture).id, f"with models: {self.with_models}"
        content_hash = engine.hash_inputs(IMAGES, sources + recipe, *facts)
        if not force and engine.is_current(name, architecture, content_hash):
            return False
        print(f"{name}: building", flush=True)
        with tempfile.TemporaryDirectory(prefix=f"testbed-{sample.name}-") as folder:
            context = Path(folder)
            (context / "model").mkdir()
            if self.with_models:
                shutil.copytree(self.models, context / "model", dirs_exist_ok=True)
            _fetch_wheels(sample, architecture, context / "wheels")
            shutil.copy(sample.folder / "Dockerfile", context)
            shutil.copytree(
                sample.folder / sample.package,
                context / "app" / sample.package,
                ignore=shutil.ignore_patterns("__pycache__"),
            )
            precompile(context / "wheels", "/opt/wheels")
            precompile(context / "app", "/app")
            engine.build(name, architecture, content_hash, context, f"--build-arg=BASE={parent}")
        return True


def _fetch_wheels(sample: Sample, architecture: str, target: Path) -> None:
    run(
        *(Path(sys.executable).with_name("uv"), "pip", "install", "--quiet", "--only-binary=:all:"),
        *(f"--python={sys.executable}", "--python-version=3.11", "--link-mode=copy"),
        *(f"--python-platform={WHEEL_PLATFORMS[architecture]}", f"--target={target}"),
        *("--requirements", sample.folder / "requirements.txt"),
        timeout=900,
    )
