"""Fits each board's rates for language models, and gives their error on models that the fit never saw.

It needs no rig and no server. It fails if the rates that the testbed holds are not those of the fit.
"""

import sys
from operator import attrgetter

import numpy as np
from support.language_fit import fit, left_out, published

from testbed.rig.language.boards import FITTED, reasoned_from
from testbed.spec.hardware import Speed
from testbed.spec.presets import device_presets


def row(title: str, measure: str, ratios: list[float], spread: float) -> None:
    errors, factors = np.abs(np.subtract(ratios, 1)), np.exp(np.abs(np.log(ratios)))
    figures = f"{np.median(errors):8.0%}{errors.max():7.0%}{np.quantile(factors, 0.9):9.2f}"
    print(f"{title:30}{measure:7}{len(ratios):5}{figures}{spread:8.2f}{np.mean(factors <= spread):7.0%}")


def main() -> bool:
    like, is_current = None, True
    print(f"{'':37} rows  median  worst  9 in 10  stated   held")
    fits = {}
    for name, board in FITTED.items():
        timings, other = published(name), next(each for each in FITTED if each != name)
        reasoned = reasoned_from(other, Speed(**device_presets()[name].values["speed"]))
        tried = {
            f"{name}, its model left out": (left_out(timings, attrgetter("model"), like), board),
            f"{name}, reasoned from {other}": (
                {t: t.predicted(reasoned.rates) / t.seconds for t in timings},
                reasoned,
            ),
        }
        for title, (ratios, stated) in tried.items():
            for measure, spread in zip(("read", "write"), stated.spread, strict=True):
                row(title, measure, [ratio for t, ratio in ratios.items() if t.measure == measure], spread)
        like = fits[name] = fit(timings, like)
        is_current &= all(abs(t.predicted(board.rates) / t.predicted(like) - 1) < 0.02 for t in timings)
    if not is_current:
        print(*(f"{name}: {rates}" for name, rates in fits.items()), sep="\n")
    return is_current


if __name__ == "__main__":
    sys.exit(0 if main() else "The rates in testbed/rig/language/boards.py differ from these.")
