"""The code around the sample's models, on made-up weights and vectors."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import demo
import numpy as np
import onnxruntime
import pytest
from builder.commands import BuildError
from builder.samples import SAMPLES, SampleBuilder
from clinic_rag import device, reader, spans
from clinic_rag.corpus import Passage
from clinic_rag.distilbert import to_onnx
from clinic_rag.hybrid import HybridIndex, save_vectors
from clinic_rag.retrieval import Hit
from clinic_rag.variants import BusyError, one_a_core
from tokenizers import Tokenizer, models, pre_tokenizers

WIDTH, LAYER = 32, "distilbert.transformer.layer.0"


def random_checkpoint():
    random = np.random.default_rng(0)
    shapes = {f"{LAYER}.attention.{part}_lin": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
    shapes |= {f"{LAYER}.ffn.lin1": (64, WIDTH), f"{LAYER}.ffn.lin2": (WIDTH, 64), "qa_outputs": (2, WIDTH)}
    shapes |= {f"distilbert.embeddings.{part}_embeddings": (20, WIDTH) for part in ("word", "position")}
    weights = {f"{name}.weight": random.normal(0, 0.25, shape) for name, shape in shapes.items()}
    for name in (f"{LAYER}.sa_layer_norm", f"{LAYER}.output_layer_norm", "distilbert.embeddings.LayerNorm"):
        weights[f"{name}.weight"] = random.normal(1, 0.1, WIDTH)
    weights |= {n.replace("weight", "bias"): random.normal(0, 0.1, len(w)) for n, w in weights.items()}
    return {name: values.astype(np.float32) for name, values in weights.items()}


def in_floats(weights, ids, heads):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normal(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    words, places = (weights[f"distilbert.embeddings.{n}_embeddings.weight"] for n in ("word", "position"))
    x = normal(words[ids] + places[: len(ids)], "distilbert.embeddings.LayerNorm")
    mixed = []
    for q, k, v in zip(
        *(np.hsplit(dense(x, f"{LAYER}.attention.{n}_lin"), heads) for n in "qkv"), strict=True
    ):
        shares = np.exp(q @ k.T / math.sqrt(WIDTH / heads))
        mixed.append(shares / shares.sum(axis=1, keepdims=True) @ v)
    x = normal(x + dense(np.hstack(mixed), f"{LAYER}.attention.out_lin"), f"{LAYER}.sa_layer_norm")
    y = dense(x, f"{LAYER}.ffn.lin1")
    y = dense(y * (1 + np.vectorize(math.erf)(y / math.sqrt(2))) / 2, f"{LAYER}.ffn.lin2")
    return dense(normal(x + y, f"{LAYER}.output_layer_norm"), "qa_outputs")


def test_the_converted_model_computes_what_the_checkpoint_does():
    weights, ids = random_checkpoint(), np.array([3, 1, 4, 1, 5, 9, 2, 6])
    session = onnxruntime.InferenceSession(to_onnx(weights, layers=1, heads=4))
    assert session.run(None, {"ids": ids})[0] == pytest.approx(in_floats(weights, ids, 4), abs=0.12)


class LikesDiesel:
    """Stands in for the model: the answer starts and ends at the word whose id is 1."""

    def run(self, outputs, inputs):
        return [np.stack([inputs["ids"] == 1] * 2, axis=1).astype(np.float32)]


@pytest.mark.parametrize(
    ("passages", "score", "answer"),
    [(1, 0.9, "Ask Joseph."), (4, 0.9, "It takes diesel."), (4, 0.1, "Ask Joseph.")],
)
def test_the_answer_is_the_sentence_around_the_best_span(monkeypatch, passages, score, answer):
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "diesel": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    monkeypatch.setattr(spans, "load_tokenizer", lambda *_: tokenizer)
    monkeypatch.setattr(spans, "load_session", lambda _: LikesDiesel())
    hits = [Hit("It is loud.  It takes diesel. It is red.", score), Hit("Ask Joseph.", 1)]
    assert spans.SpanReader(passages=passages)("Is it diesel?", hits) == answer


def test_search_finds_other_words_and_embeds_only_what_was_not_saved(tmp_path):
    embedded = []

    def embed(text):
        embedded.append(text)
        return np.array(["torch" in text or "flashlight" in text, "fridge" in text], np.float32)

    passages = [Passage("", "A torch hangs here."), Passage("", "The fridge is cold.")]
    save_vectors(passages[:1], embed, tmp_path / "vectors")
    index = HybridIndex(passages, embed, tmp_path / "vectors")
    assert len(embedded) == 2
    assert [hit.text for hit in index.search("A flashlight?")] == ["A torch hangs here."]
    assert [hit.text for hit in index.search("What is cold?")] == ["The fridge is cold."]
    assert index.search("Football?") == []


def test_a_question_is_refused_while_every_core_is_reading(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    reading, finish = threading.Event(), threading.Event()
    read = one_a_core(lambda question, hits: reading.set() or (finish.wait(10) and question), patience=0)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(read, "first", [])
        assert reading.wait(10)
        with pytest.raises(BusyError):
            read("second", [])
        finish.set()
        assert (first.result(10), read("third", [])) == ("first", "third")


@pytest.mark.parametrize("start", [device.configure, reader.load_reader])
def test_missing_models_are_named_with_the_remedy(monkeypatch, tmp_path, start):
    monkeypatch.setenv("MODEL_DIR", str(tmp_path))
    with pytest.raises(ValueError, match=r"has no reader/tokenizer\.json: .* or set MODELS=none"):
        start({"MODELS": "real"})


def test_with_no_models_the_reader_matches_terms():
    hits = [Hit("It is loud. It takes diesel.", 1)]
    assert reader.load_reader({"MODELS": "none"})("Does it take diesel?", hits) == "It takes diesel."


def test_the_demo_goes_on_without_a_hub_and_says_so(monkeypatch, tmp_path, capsys):
    def refuse(*command, **options):
        raise BuildError("the model hub did not give it")

    monkeypatch.setattr("builder.samples.run", refuse)
    settings = demo.prepare(SampleBuilder(SAMPLES["rag"], tmp_path), None, in_docker=False)
    assert {f"services.{name}.environment.MODELS=none" for name in ("app", "reader")} <= set(settings)
    said = " ".join(capsys.readouterr().out.split())
    assert "the model hub did not give it So the demo runs with no models" in said
