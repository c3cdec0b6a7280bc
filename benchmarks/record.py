"""Holds `testbed record` to the link that it crossed.

Usage: record.py [DOWN_FILE [UP_FILE]] [--start S] [--seconds S] [--rtt S] [--budget SIZE] [--fake-clock].
It runs the two commands on either side of the rig's link, which needs root. With --fake-clock it runs their
code across the link's arithmetic, which needs nothing. With no file, it makes a trace with three outages.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))

from testbed.controller.trace_files import read_trace
from testbed.field.journal import read_journal
from testbed.field.recording import record_link
from testbed.field.replayable import write_replayable
from testbed.spec.links import Shape
from testbed.spec.quantities import parse_size
from tests.support.field_links import ENDPOINT, KEY, FakeLine, errors_of
from tests.support.runs import TESTBED
from tests.support.wires import Wire

TOLERANCE, EDGE_TOLERANCE = 0.1, 1.0
OUTAGES = {20: 2.5, 45: 12, 90: 5}


def made_up_trace(path):
    random, lines = Random(1), ["time_s,down_kbps,up_kbps,rtt_ms"]
    for second in range(0, 200, 5):
        rate = random.uniform(400, 2000)
        steady = f"{rate:.0f},{rate * random.uniform(0.3, 0.6):.0f},{random.uniform(150, 500):.0f}"
        if second in OUTAGES:
            lines += [f"{second},0,0,", f"{second + OUTAGES[second]},{steady}"]
        elif second > float(lines[-1].partition(",")[0] if second else -1):
            lines.append(f"{second},{steady}")
    path.write_text("\n".join(lines))
    return path


def on_the_rig(link, folder, options):
    """Starts the trace as the recorder starts its own clock, at its log's first line."""
    environment = os.environ | {"TESTBED_KEY": KEY.decode()}
    with Wire(link) as wire:

        def start(host, *arguments):
            with host.namespace.entered():
                process = subprocess.Popen([*TESTBED, *arguments], env=environment, stdout=subprocess.PIPE)
            wire.enter_context(process)
            wire.callback(process.kill)
            return process

        address = f"{wire.far.address}:8700"
        start(wire.far, "endpoint", address).stdout.readline()
        terms = ["--budget", options.budget, "--for", f"{options.seconds}s", "--out", str(folder)]
        recorder = start(wire.near, "record", address, *terms)
        log, deadline = folder / "log.jsonl", time.monotonic() + 60
        while not (log.exists() and log.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.005)
        wire.links.restart_traces(wire.control.now())
        print(recorder.communicate(timeout=options.seconds + 60)[0].decode())
        return sum(wire.sample()[way]["offered_bytes"] for way in ("down", "up"))


def measure(options, folder):
    down = options.down or made_up_trace(folder / "made-up.csv")
    files = {"down": down.resolve(), "up": (options.up or down).resolve()}
    traces = [read_trace(file, way).begun_at(options.start) for way, file in files.items()]
    if options.fake_clock:
        line = FakeLine(*traces, options.rtt, Shape(rtt=options.rtt).queue_packets(traces[0].mean_rate))
        record_link(ENDPOINT, KEY, parse_size(options.budget), options.seconds, folder, lambda _: None, line)
        write_replayable(folder)
        carried = line.carried
    else:
        link = {"trace": {way: str(file) for way, file in files.items()} | {"start": f"{options.start}s"}}
        carried = on_the_rig(link | ({} if traces[0].rtts else {"rtt": f"{options.rtt}s"}), folder, options)
    return errors_of(folder, *traces, options.rtt, options.seconds), carried


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("down", type=Path, nargs="?")
    parser.add_argument("up", type=Path, nargs="?")
    parser.add_argument("--start", type=float, default=0)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--rtt", type=float, default=0.3, help="for a trace that has none")
    parser.add_argument("--budget", default="10MB")
    parser.add_argument("--fake-clock", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        errors, carried = measure(options, Path(name))
        *_, last = read_journal(Path(name))
    print(f"capacity down {errors.down:+.1%}, up {errors.up:+.1%}; round trip {errors.rtt:+.1%}")
    print(
        f"{errors.outages} outages over 2 s; of any one, at most {errors.most_missed:.2f} s missed"
        f" and {errors.most_invented:.2f} s invented"
    )
    print(f"the link was offered {carried:,} bytes, the log counts {last.spent:,}, of {options.budget}")
    is_close = max(map(abs, errors[:3])) <= TOLERANCE and max(errors[4:]) <= EDGE_TOLERANCE
    return not (is_close and carried <= parse_size(options.budget))


if __name__ == "__main__":
    sys.exit(main())
