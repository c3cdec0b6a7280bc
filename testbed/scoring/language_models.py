"""What a result says of language models that were held to a board's time, and whether the host kept up."""

from collections import defaultdict
from collections.abc import Iterator

from testbed.history.generations import GenerationEvent
from testbed.scoring.device_result import LanguageModelResult, TokenRate
from testbed.scoring.recording import Recording
from testbed.spec.quantities import format_duration, format_share

# A call counts as out if it is so by both of these. Ollama itself takes about 0.15 s over any call.
_LEAST_SECONDS, _LEAST_SHARE = 0.25, 0.1
_TOLERATED = 0.05  # Of the calls.


def _by_model(recording: Recording, site: str | None = None) -> dict[tuple[str, str], list[GenerationEvent]]:
    calls = defaultdict(list)
    for call in recording.sites.generations:
        if call["t"] > recording.timeline.zero and site in (None, call["site"]):
            calls[recording.condition.copies.get(call["service"], call["service"]), call["model"]].append(
                call
            )
    return calls


def _rate(tokens: float, seconds: float, spread: float) -> TokenRate | None:
    if not (tokens and seconds):
        return None
    low, value, high = (float(f"{tokens / seconds * factor:.3g}") for factor in (1 / spread, 1, spread))
    return TokenRate(value=value, low=low, high=high)


def _is_out(call: GenerationEvent, seconds: float) -> bool:
    return abs(seconds) > max(_LEAST_SECONDS, _LEAST_SHARE * (call["reading"] + call["writing"]))


def language_models(recording: Recording, site: str) -> list[LanguageModelResult]:
    results = []
    for (service, model), calls in _by_model(recording, site).items():
        read = [call for call in calls if call["written"]]  # The others were left during their prompt.
        results.append(
            LanguageModelResult(
                service=service,
                model=model,
                calls=len(calls),
                late_calls=sum(_is_out(call, call["late"]) for call in calls),
                prompt_tokens=sum(call["prompt"] for call in read),
                cached_tokens=sum(call["cached"] for call in read),
                new_tokens=sum(call["written"] for call in read),
                reading_rate=_rate(
                    sum(call["prompt"] - call["cached"] for call in read),
                    sum(call["reading"] for call in read),
                    max(call["spread"][0] for call in calls),
                ),
                writing_rate=_rate(
                    sum(call["written"] - 1 for call in read),
                    sum(call["writing"] for call in read),
                    max(call["spread"][1] for call in calls),
                ),
                fitted=all(call["fitted"] for call in calls),
            )
        )
    return results


def describe(result: LanguageModelResult) -> str:
    rates = [
        f"{verb} {rate.value:g} tokens a second ({rate.low:g} to {rate.high:g})"
        for verb, rate in (("read", result.reading_rate), ("wrote", result.writing_rate))
        if rate
    ]
    basis = "fitted to published timings" if result.fitted else "reasoned, as no published timing is like it"
    return f"{result.model} in {result.service} {' and '.join(rates) or 'finished no prompt'}, {basis}"


def late_models(recording: Recording) -> Iterator[str]:
    """Says of each model that the host could not keep up with, by how much."""
    for (service, model), calls in _by_model(recording).items():
        late = [call for call in calls if _is_out(call, call["late"])]
        if len(late) > _TOLERATED * len(calls):
            lost, due = sum(call["late"] for call in late), sum(c["reading"] + c["writing"] for c in late)
            yield (
                f"this host ran {model} in {service} slower than the board would: {len(late)} of "
                f"{len(calls)} calls took {format_duration(lost / len(late))} too long on average "
                f"({format_share(lost / max(due, _LEAST_SECONDS))})"
            )


def model_notes(recording: Recording) -> Iterator[tuple[str, str]]:
    for (service, model), calls in _by_model(recording).items():
        if loads := [call for call in calls if call["loading"]]:
            hardware = recording.condition.sites[loads[0]["site"]].hardware
            has_rate = hardware and hardware.disk and hardware.disk.read
            yield (
                "model_loading",
                f"{len(loads)} of the calls to {service} waited for {model} to load, for a reasoned "
                f"{format_duration(loads[0]['loading'])}"
                + ("" if has_rate else "; an SD card takes far longer, so give `disk.read`"),
            )
        if out := [abs(call["misjudged"]) for call in calls if _is_out(call, call["misjudged"])]:
            yield (
                "prompt_misjudged",
                f"{len(out)} of the {len(calls)} calls to {service} are out by up to "
                f"{format_duration(max(out))}: it counted their prompts only after their first token was due",
            )
