"""Real runtimes under each board's profile, timed by their caller, beside the board's published times.

Times are in ms, with this host's own beside them. Each scenario is only a `profile`, an `application` and a
command. Arguments, if any, are patterns that a row's board, runtime and model must all match, such as
`pi-4 ResNet`. It needs root.
"""

import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import requests
import yaml
from support import whisper
from support.networks import NETWORKS

from testbed import api
from testbed.spec.board import runtime_named
from testbed.spec.presets import device_presets

SUPPORT = Path(__file__).resolve().parent / "support"
LEAST_CALLS, MOST_CALLS, ENOUGH_SECONDS, PAUSE = 3, 15, 1.5, 0.05
NCNN_BOARDS, NCNN_MEDIAN, NCNN_WORST = ("pi-zero-2", "pi-4", "pi-5"), 0.25, 0.5
SPEECH_WORST, RANGES_HOLD = 0.3, 0.8


@dataclass
class Row:
    board: str
    model: str
    threads: int
    published: float
    is_fitted: bool
    group: dict
    predicted: float = 0
    unpaced: float = 0

    @property
    def is_within_reach(self) -> bool:
        """Pacing can only slow a host down."""
        return self.unpaced <= self.published

    @property
    def error(self) -> float:
        return self.predicted / self.published - 1

    @property
    def range(self) -> tuple[float, float]:
        low, high = runtime_named(self.group["runtime"]).range
        return self.predicted * low, self.predicted * high

    @property
    def is_in_range(self) -> bool:
        return self.range[0] <= self.published <= self.range[1]


def published() -> Iterator[Row]:
    for group in yaml.safe_load((SUPPORT / "published.yaml").read_text()):
        for model, boards in group["models"].items():
            is_fitted = boards.pop("fitted", False)
            for board, times in boards.items():
                for threads, ms in zip((1, 4), times, strict=True):
                    yield from [Row(board, model, threads, ms, is_fitted, group)] if ms else []


@cache
def files_of(folder: Path, loader: str, model: str, *hub: str) -> list[str]:
    name, is_int8 = model.removesuffix(" int8"), model.endswith(" int8")
    if hub:
        from huggingface_hub import hf_hub_download

        return [hf_hub_download(*hub)]
    if loader == "ncnn_network":
        contents = [NETWORKS[name]().as_ncnn(is_int8).encode()]
    else:
        contents = (
            [whisper.encoder(), whisper.decoder()] if loader == "whisper" else [NETWORKS[name]().as_onnx()]
        )
    paths = [folder / f"{loader}-{model}-{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
        if is_int8 and loader != "ncnn_network":
            from onnxruntime.quantization import quantize_dynamic

            quantize_dynamic(path, path, op_types_to_quantize=["MatMul"])
    return list(map(str, paths))


def load_order(folder: Path, row: Row) -> dict[str, object]:
    loader, network = row.group["loader"], NETWORKS.get(row.model.removesuffix(" int8"))
    files = files_of(folder, loader, row.model, *row.group.get("hub", ()))
    return {"loader": loader, "files": files, "threads": row.threads, "side": network and network().side}


def median_ms(url: str, order: dict[str, object]) -> float:
    def call(path: str, body: object) -> tuple[float, float]:
        time.sleep(PAUSE)
        began = time.monotonic()
        reply = requests.post(url + path, json=body, timeout=300).json()
        return time.monotonic() - began, reply["sound"] or 1

    call("/load", order)
    calls = [call("/run", {})]  # It warms the model, and is left out.
    least = 1 if calls[0][0] > ENOUGH_SECONDS else LEAST_CALLS
    while len(calls) <= least or (len(calls) <= MOST_CALLS and sum(s for s, _ in calls[1:]) < ENOUGH_SECONDS):
        calls.append(call("/run", {}))
    return 1000 * statistics.median(seconds / sound for seconds, sound in calls[1:])


def scenario(folder: Path, board: str | None, application: str) -> Path:
    path = folder / "scenario.yaml"
    keys: dict[str, object] = {"profile": f"{device_presets()[board].words[0]}, 4 GB"} if board else {}
    keys |= {
        "application": application,
        "services": {"model": {"command": [sys.executable, str(SUPPORT / "model_server.py")]}},
        "load": {"url": "http://model:8000/run", "rate": "1/s"},
        "duration": "1s",
    }
    path.write_text(yaml.safe_dump(keys))
    return path


def measure(folder: Path, rows: list[Row]) -> Iterator[Row]:
    def system_of(row: Row) -> tuple[str, str, str]:
        return row.group["runtime"], row.group["application"], row.board

    for (_, application, board), same in groupby(sorted(rows, key=system_of), system_of):
        orders = []
        for row in same:
            try:
                orders.append((row, load_order(folder, row)))
            except OSError as error:
                print(f"{row.model} is left out, as it could not be fetched: {type(error).__name__}")
        with api.up(scenario(folder, None, application)) as system:
            for row, order in orders:
                row.unpaced = median_ms(system.url(), order)
        with api.up(scenario(folder, board, application)) as system:
            for row, order in orders:
                row.predicted = median_ms(system.url(), order)
                yield row


def summarise(title: str, rows: list[Row]) -> tuple[float, float, float]:
    if not rows:
        return 0, 0, 1
    errors, held = [abs(row.error) for row in rows], statistics.mean(row.is_in_range for row in rows)
    print(f"{title:44}{len(rows):5}{statistics.median(errors):8.0%}{max(errors):7.0%}{held:10.0%}")
    return statistics.median(errors), max(errors), held


def main(folder: Path, patterns: list[str]) -> bool:
    def is_chosen(row: Row) -> bool:
        return all(re.search(each, f"{row.board} {row.group['runtime']} {row.model}") for each in patterns)

    print(
        f"{'board':12}{'runtime':14}{'model':19}threads  unpaced  predicted, and its range  published   error"
    )
    unseen = []
    for row in measure(folder, list(filter(is_chosen, published()))):
        times = f"{row.unpaced:9.0f}{row.predicted:9.0f}{'{:.0f} to {:.0f}'.format(*row.range):>17}"
        what = f"{row.board:12}{row.group['runtime']:14}{row.model:19}{row.threads:7}"
        marks = "  in the fit" * row.is_fitted + "  this host is slower" * (not row.is_within_reach)
        print(f"{what}{times}{row.published:11.0f}{row.error:+8.0%}{marks}", flush=True)
        unseen += [] if row.is_fitted else [row]
    print(f"\n{'Left out of the fit':44} rows  median  worst  in range")
    on_pis = [row for row in unseen if row.group["runtime"] == "ncnn" and row.board in NCNN_BOARDS]
    median, worst, _ = summarise("ncnn on the Pi Zero 2, Pi 4 and Pi 5", on_pis)
    summarise("  where this host is the faster", [row for row in on_pis if row.is_within_reach])
    _, worst_speech, _ = summarise("Speech", [row for row in unseen if row.group["application"] == "speech"])
    held = summarise("All", unseen)[2]
    summarise("  where this host is the faster", [row for row in unseen if row.is_within_reach])
    print(f"Target: {NCNN_MEDIAN:.0%} and {NCNN_WORST:.0%}; {SPEECH_WORST:.0%}; {RANGES_HOLD:.0%} in range.")
    return (
        median <= NCNN_MEDIAN and worst <= NCNN_WORST and worst_speech <= SPEECH_WORST and held >= RANGES_HOLD
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch), sys.argv[1:]) else "Missed.")
