"""Build the base image and the sample systems' images, for this engine's architecture and for arm64."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from builder import engine
from builder.base import build_base
from builder.commands import BuildError
from builder.converted import CONVERTED, ConvertedBuilder
from builder.samples import SAMPLES, SampleBuilder


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "targets", nargs="+", choices=["base", *SAMPLES, *CONVERTED], help="a sample implies base"
    )
    parser.add_argument("--force", action="store_true", help="build the named targets even if current")
    arguments = parser.parse_args()
    samples: dict[str, Callable[..., bool]] = {
        **{name: SampleBuilder(sample, scratch) for name, sample in SAMPLES.items()},
        **{name: ConvertedBuilder(sample, scratch) for name, sample in CONVERTED.items()},
    }
    builders = {"base": build_base, **{name: samples[name] for name in samples if name in arguments.targets}}
    try:
        architectures = engine.architectures()
        for target, build in builders.items():
            for tag, architecture in architectures.items():
                built = build(tag, architecture, force=arguments.force and target in arguments.targets)
                print(f"testbed-{target}:{tag}: {'built' if built else 'current'}", flush=True)
    except (BuildError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="testbed-images-") as folder:
        sys.exit(main(Path(folder)))
