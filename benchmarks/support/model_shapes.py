"""The tensors of published language models, as `llama-quantize` would write them."""

from typing import NamedTuple

from testbed.rig.language.gguf import Header, Tensor


class Model(NamedTuple):
    layers: int
    width: int
    inner: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    tied: bool = True
    window: int = 0


MODELS = {
    "Gemma-3-270M": Model(18, 640, 2048, 4, 1, 256, 262144, window=512),
    "Qwen2.5-0.5B": Model(24, 896, 4864, 14, 2, 64, 151936),
    "Qwen3-0.6B": Model(28, 1024, 3072, 16, 8, 128, 151936),
    "Gemma-3-1B": Model(26, 1152, 6912, 4, 1, 256, 262144, window=512),
    "TinyLlama-1.1B": Model(22, 2048, 5632, 32, 4, 64, 32000, tied=False),
    "Llama-3.2-1B": Model(16, 2048, 8192, 32, 8, 64, 128256),
    "OLMo-2-1B": Model(16, 2048, 8192, 16, 16, 128, 100352, tied=False),
    "Qwen2.5-1.5B": Model(28, 1536, 8960, 12, 2, 128, 151936),
    "SmolLM2-1.7B": Model(24, 2048, 8192, 32, 32, 64, 49152),
    "SmolLM3-3B": Model(36, 2048, 11008, 16, 4, 128, 128256),
    "Llama-3.2-3B": Model(28, 3072, 8192, 24, 8, 128, 128256),
    "Llama-3.1-8B": Model(32, 4096, 14336, 32, 8, 128, 128256, tied=False),
}
BITS = {"F16": 16, "Q8_0": 8.5, "Q6_K": 6.5625, "Q5_1": 6, "Q5_0": 5.5, "Q5_K": 5.5, "Q4_1": 5, "Q4_0": 4.5}
BITS |= {"Q4_K": 4.5, "IQ4_NL": 4.5, "Q3_K": 3.4375, "IQ3_S": 3.4375, "Q2_K": 2.625}
# These types need rows that are a multiple of 256 long, and other rows get the second type.
FALLBACKS = {"Q6_K": "Q8_0", "Q5_K": "Q5_1", "Q4_K": "Q5_0"}
FALLBACKS |= dict.fromkeys(("Q3_K", "Q2_K", "IQ3_S"), "IQ4_NL")
_NORMAL, _CONTROL, _BYTE = 1, 3, 6


def _finer_types(model: Model, form: str, layer: int) -> dict[str, str]:
    """The matrices of a layer that a format keeps in more bits than the rest."""
    eighth, is_grouped = model.layers // 8, model.heads >= 4 * model.kv_heads
    if form in ("Q4_K_M", "Q5_K_M"):
        is_finer = layer < eighth or layer >= 7 * model.layers // 8 or (layer - eighth) % 3 == 2
        return {"attn_v": "Q6_K", "ffn_down": "Q6_K"} if is_finer else {}
    if form == "Q3_K_M":
        down = "Q5_K" if layer < model.layers // 16 else "Q4_K"
        return {"attn_v": "Q5_K" if layer < 2 else "Q4_K", "attn_output": "Q4_K", "ffn_down": down}
    if form == "Q2_K":
        return {"attn_v": "Q4_K" if is_grouped else "Q3_K", "attn_output": "Q3_K", "ffn_down": "Q3_K"}
    if form == "IQ3_M":
        return {"attn_v": "Q4_K", "attn_output": "Q4_K"} | ({"ffn_down": "Q4_K"} if layer < eighth else {})
    if form == "IQ4_NL":
        return ({"attn_v": "Q5_K"} if is_grouped else {}) | ({"ffn_down": "Q5_K"} if layer < eighth else {})
    return {}


def _tensor(name: str, columns: int, rows: int, kind: str) -> Tensor:
    kind = FALLBACKS.get(kind, kind) if columns % 256 else kind
    return Tensor(f"{name}.weight", (columns, rows), kind, int(columns * rows * BITS[kind] / 8))


def header_of(name: str, form: str) -> Header:
    model = MODELS[name]
    plain = "IQ3_S" if form == "IQ3_M" else form.removesuffix("_M").removesuffix("_S")
    head = form if form in ("F16", "Q8_0") else "Q6_K"
    tensors = [_tensor("token_embd", model.width, model.vocabulary, head if model.tied else plain)]
    tensors += [] if model.tied else [_tensor("output", model.width, model.vocabulary, head)]
    queries, keys = model.heads * model.head_size, model.kv_heads * model.head_size
    sizes = {"attn_q": (model.width, queries), "attn_output": (queries, model.width)}
    sizes |= dict.fromkeys(("attn_k", "attn_v"), (model.width, keys))
    sizes |= dict.fromkeys(("ffn_gate", "ffn_up"), (model.width, model.inner))
    sizes["ffn_down"] = (model.inner, model.width)
    for layer in range(model.layers):
        finer = _finer_types(model, form, layer)
        tensors += [_tensor(f"blk.{layer}.{n}", *size, finer.get(n, plain)) for n, size in sizes.items()]
    return Header({"general.architecture": b"llama", "llama.attention.sliding_window": model.window}, tensors)


def runnable(name: str, form: str) -> Header:
    """With all that a server needs to run it as a Llama. Each letter of a prompt is one token."""
    model = MODELS[name]
    sizes = {"block_count": model.layers, "embedding_length": model.width, "context_length": 4096}
    sizes |= {"feed_forward_length": model.inner, "vocab_size": model.vocabulary}
    sizes |= {"attention.head_count": model.heads, "attention.head_count_kv": model.kv_heads}
    sizes |= dict.fromkeys(("attention.key_length", "attention.value_length"), model.head_size)
    sizes |= {"rope.dimension_count": model.head_size, "attention.layer_norm_rms_epsilon": 1e-5}
    # Every token is equally likely, and a sampler takes those at either end. So the special ones lie between.
    tokens = [f"▁w{number}".encode() for number in range(model.vocabulary)]
    kinds, first = [_NORMAL] * len(tokens), len(tokens) // 2
    tokens[first : first + 257] = [b"</s>", *(b"<0x%02X>" % byte for byte in range(256))]
    kinds[first : first + 257] = [_CONTROL, *[_BYTE] * 256]
    tokenizer = {"model": b"llama", "tokens": tokens, "token_type": kinds, "scores": [0.0] * len(tokens)}
    tokenizer |= {f"{special}_token_id": first for special in ("bos", "eos", "unknown")}
    tokenizer |= {"add_bos_token": False, "add_space_prefix": False}
    fields = {"general.architecture": b"llama"} | {f"llama.{key}": value for key, value in sizes.items()}
    fields |= {f"tokenizer.ggml.{key}": value for key, value in tokenizer.items()}
    norms = [f"blk.{layer}.{part}_norm" for layer in range(model.layers) for part in ("attn", "ffn")]
    vectors = [Tensor(f"{n}.weight", (model.width,), "F32", 4 * model.width) for n in (*norms, "output_norm")]
    return Header(fields, header_of(name, form).tensors + vectors)
