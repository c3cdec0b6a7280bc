"""Each board's rates for language models. `benchmarks/language_rates.py` fits them."""

from dataclasses import replace

from testbed.rig.language.costs import Board, Rates
from testbed.spec.hardware import Hardware, Speed
from testbed.spec.presets import device_presets

_PI_4_PRODUCTS = {"F16": 6.4, "Q8_0": 12.3, "Q6_K": 9.3, "Q5_1": 9.1, "Q5_0": 9.4, "Q5_K": 10.0}
_PI_4_PRODUCTS |= {"Q4_1": 11.5, "Q4_0": 11.7, "Q4_K": 13.1, "IQ4_NL": 10.3, "Q3_K": 9.1, "IQ3_S": 4.5}
_PI_5_PRODUCTS = {"F16": 34.2, "Q8_0": 95.8, "Q6_K": 46.8, "Q5_1": 25.8, "Q5_0": 28.1, "Q5_K": 50.9}
_PI_5_PRODUCTS |= {"Q4_1": 61.2, "Q4_0": 127.3, "Q4_K": 83.7, "IQ4_NL": 85.4, "Q3_K": 31.2, "IQ3_S": 23.6}
# A spread holds nine in ten of the timings of models that were left out of the fit. It is never under 1.15,
# which is how far two publishers differ on one model and one board.
FITTED = {
    "pi-4": Board(
        Rates(_PI_4_PRODUCTS, attention=2.12, bandwidth=3.62, overlap=2.96, scaling=1, crowding=0),
        cores=4,
        fitted=True,
        published_types=list(_PI_4_PRODUCTS),
        published_threads=[4],
        spread=(1.15, 1.15),
    ),
    "pi-5": Board(
        Rates(_PI_5_PRODUCTS, attention=27.4, bandwidth=9.73, overlap=1.65, scaling=0.895, crowding=0.31),
        cores=4,
        fitted=True,
        published_types=["Q8_0", "Q6_K", "Q5_1", "Q5_0", "Q4_0", "Q4_K", "IQ4_NL"],
        published_threads=[1, 2, 3, 4],
        spread=(1.7, 1.3),
    ),
}
_REASONED_SPREAD = (3.2, 1.6)  # The same, when each of these two boards is reasoned from the other.


def _speed_of(preset: str) -> Speed:
    return Speed(**device_presets()[preset].values["speed"])


def board_of(hardware: Hardware, speed: Speed) -> Board:
    """A board with no timings gets the rates of the nearer Pi, scaled by its own arithmetic and bandwidth.

    What sets the two apart is the instruction for dot products, which cores as fast as a Pi 5's have.
    """
    cores = hardware.cores or 4
    if hardware.preset in FITTED and speed == _speed_of(hardware.preset):
        return replace(FITTED[hardware.preset], cores=cores)
    nearer = "pi-5" if _arithmetic(speed, _speed_of("pi-5")) > 2 / 3 else "pi-4"
    return replace(reasoned_from(nearer, speed), cores=cores)


def _arithmetic(speed: Speed, other: Speed) -> float:
    return speed.gflops / other.gflops if speed.gflops and other.gflops else speed.mips / other.mips


def reasoned_from(preset: str, speed: Speed) -> Board:
    known, rates = _speed_of(preset), FITTED[preset].rates
    arithmetic = _arithmetic(speed, known)
    memory = speed.bandwidth / known.bandwidth if speed.bandwidth and known.bandwidth else arithmetic
    scaled = replace(
        rates,
        products={name: rate * arithmetic for name, rate in rates.products.items()},
        attention=rates.attention * arithmetic,
        bandwidth=rates.bandwidth * memory,
    )
    return replace(FITTED[preset], rates=scaled, fitted=False, spread=_REASONED_SPREAD)
