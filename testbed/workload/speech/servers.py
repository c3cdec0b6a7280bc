"""What well-known speech servers expect, filled in where a step does not say."""

from collections.abc import Callable
from urllib.parse import parse_qsl, quote, urlsplit

from testbed.scenario.overrides import merged
from testbed.spec.requests import Audio, Encoding, Step

_DEEPGRAM_ENCODINGS = {"pcm16": "linear16", "float32": "linear32", "mulaw": "mulaw", "alaw": "alaw"}


def completed(step: Step) -> Step:
    """With an `audio` that has an encoding, if it sends any."""
    return _SERVERS[step.protocol](step, step.audio or Audio()) if step.sends_audio else step


def _with(step: Step, audio: Audio, **usual: object) -> Step:
    unsaid = {key: value for key, value in usual.items() if getattr(audio, key) is None}
    return step.model_copy(update={"audio": audio.model_copy(update=unsaid)})


def _opening_with(step: Step, usual: dict[str, object]) -> Step:
    return step.model_copy(update={"json_body": merged(usual, step.json_body or {})})


def _only(encoding: Encoding, step: Step, audio: Audio) -> Encoding:
    """The server would take any other for noise."""
    if audio.encoding not in (None, encoding):
        raise ValueError(f"audio.encoding: {step.protocol} takes only {encoding}")
    return encoding


def _any(step: Step, audio: Audio) -> Step:
    return _with(step, audio, encoding="pcm16")


def _vosk(step: Step, audio: Audio) -> Step:
    step = _opening_with(step, {"config": {"sample_rate": audio.sample_rate}})
    # It compares the text, spaces and all.
    return _with(step, audio, encoding=_only("pcm16", step, audio), end='{"eof" : 1}')


def _sherpa_onnx(step: Step, audio: Audio) -> Step:
    return _with(step, audio, encoding=_only("float32", step, audio), end="Done")


def _whisper_live(step: Step, audio: Audio) -> Step:
    options = {"uid": "{{ id }}", "language": None, "task": "transcribe", "model": step.model or "small"}
    step = _opening_with(step, options | {"use_vad": True})
    # At the end it drops what it has not yet transcribed, so its own client waits for 15 s of quiet too.
    return _with(step, audio, encoding=_only("float32", step, audio), end=b"END_OF_AUDIO", wait=15.0)


def _deepgram(step: Step, audio: Audio) -> Step:
    encoding, url = audio.encoding or "pcm16", urlsplit(step.url)
    typed = dict(parse_qsl(url.query))
    sound = {"encoding": _DEEPGRAM_ENCODINGS.get(encoding), "sample_rate": str(audio.sample_rate)}
    sound = {} if encoding == "file" else sound | {"channels": "1"}
    for key, value in sound.items():
        if typed.get(key, value) != value:
            raise ValueError(f"the URL has {key}={typed[key]}, but {value} is sent; see the keys of `audio`")
    usual = sound | {"interim_results": "true", "model": step.model}
    added = [f"{key}={quote(value)}" for key, value in usual.items() if value and key not in typed]
    path = url.path if url.path.strip("/") else "/v1/listen"
    url = url._replace(path=path, query="&".join(filter(None, [url.query, *added])))
    step = step.model_copy(update={"url": url.geturl()})
    return _with(step, audio, encoding=encoding, end={"type": "CloseStream"})


_SERVERS: dict[str, Callable[[Step, Audio], Step]] = {
    "http": _any,  # No protocol was named.
    "vosk": _vosk,
    "sherpa-onnx": _sherpa_onnx,
    "whisper-live": _whisper_live,
    "deepgram": _deepgram,
}
