"""Where the models are kept. `python3 -m clinic_rag.model FOLDER` fills a folder for MODEL_DIR."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path

EMBEDDER_WEIGHTS = "embedder/model.onnx"
EMBEDDER_TOKENIZER = "embedder/tokenizer.json"
READER_WEIGHTS = "reader/model.onnx"
READER_TOKENIZER = "reader/tokenizer.json"
HANDBOOK_VECTORS = "handbook.npz"


def are_wanted(environment: Mapping[str, str], default: str) -> bool:
    choice = environment.get("MODELS") or default
    if choice not in ("real", "none"):
        raise ValueError(f"MODELS must be real or none, not {choice!r}")
    return choice == "real"


def locate(name: str) -> Path:
    folder = os.environ.get("MODEL_DIR")
    if not folder or not Path(folder, name).is_file():
        remedy = "fill a folder with `python3 -m clinic_rag.model FOLDER`, or set MODELS=none"
        raise ValueError(f"MODEL_DIR ({folder or 'unset'}) has no {name}: {remedy}")
    return Path(folder, name)


if __name__ == "__main__":
    from clinic_rag.fetching import fill  # It needs packages that the services do not.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    fill(parser.parse_args().folder)
