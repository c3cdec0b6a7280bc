"""Gets both models from the Hugging Face hub, or from HF_ENDPOINT, and makes them ready to serve."""

import json
import os
import shutil
import sys
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from safetensors.numpy import load_file

from clinic_rag import model
from clinic_rag.corpus import HANDBOOK, load_corpus
from clinic_rag.distilbert import to_onnx
from clinic_rag.embedding import MiniLM
from clinic_rag.hybrid import save_vectors

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
READER = "distilbert/distilbert-base-cased-distilled-squad"
_HUB_TIMEOUT = 20
_READY_MADE = {
    model.EMBEDDER_TOKENIZER: (EMBEDDER, "tokenizer.json"),
    model.READER_TOKENIZER: (READER, "tokenizer.json"),
    model.EMBEDDER_WEIGHTS: (EMBEDDER, "onnx/model_quantized.onnx"),
}


def _download(repository: str, name: str) -> Path:
    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    try:
        # A download alone would keep trying a silent hub for minutes.
        get_hf_file_metadata(hf_hub_url(repository, name), timeout=_HUB_TIMEOUT)
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # The hub's errors and its HTTP library's share no other base.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        sys.exit(f"the model hub did not give {name} of {repository}: {cause}")


def fill(folder: Path) -> None:
    for name, source in _READY_MADE.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_download(*source), folder / name)
    shape = json.loads(_download(READER, "config.json").read_bytes())
    weights = load_file(_download(READER, "model.safetensors"))
    converted = to_onnx(weights, layers=shape["n_layers"], heads=shape["n_heads"])
    (folder / model.READER_WEIGHTS).write_bytes(converted)
    os.environ["MODEL_DIR"] = str(folder)
    save_vectors(load_corpus(HANDBOOK), MiniLM(), folder / model.HANDBOOK_VECTORS)
