"""Where the reader's model comes from. `python3 -m clinic_rag.model FOLDER` fills a folder for MODEL_DIR."""

import argparse
import os
import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
WEIGHTS = "onnx/model_quantized.onnx"
TOKENIZER = "tokenizer.json"


def locate(name: str) -> Path:
    """A model file in MODEL_DIR or, when that is unset, from the hub by way of its cache."""
    if folder := os.environ.get("MODEL_DIR"):
        return Path(folder, name).resolve(strict=True)
    return Path(hf_hub_download(REPOSITORY, name))


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Download {REPOSITORY}.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name in (WEIGHTS, TOKENIZER):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(hf_hub_download(REPOSITORY, name), folder / name)


if __name__ == "__main__":
    main()
