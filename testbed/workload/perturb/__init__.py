"""Applies a load's perturbations to its rows. Each medium is a module."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from random import Random

from testbed.errors import InputError
from testbed.extras import require
from testbed.spec.fields import key_of
from testbed.spec.perturbations import Noise, Spec
from testbed.workload.datasets.media import check_readable, medium_of
from testbed.workload.perturb.cache import cached, digest
from testbed.workload.perturb.text import text_change
from testbed.workload.workload import Fields

SeededSpec = tuple[Spec, int]  # With its seed for one row.


class Perturber:
    """What a row gets depends on the seed and its position, and not on which other rows are played."""

    def __init__(self, specs: Sequence[Spec], seed: int, rows: int, sent: Collection[str]) -> None:
        """`sent` names the fields that the request uses."""
        self._specs, self._seed, self._sent = specs, seed, sent
        self._chosen = [
            set(Random(f"{seed} share {number}").sample(range(rows), round(rows * spec.share)))
            for number, spec in enumerate(specs)
        ]
        self._changes = {n: text_change(spec) for n, spec in enumerate(specs) if spec.medium == "text"}
        self._had_effect: dict[int, bool] = defaultdict(bool)  # For text perturbations that met a row.
        for spec in specs:
            if spec.share and not round(rows * spec.share):
                raise InputError(f"perturb: {spec.summary} leaves out all {rows} rows; raise its share")
            if isinstance(spec, Noise) and spec.file is not None:
                try:
                    check_readable(Path(spec.file))
                except (ValueError, OSError) as error:
                    raise InputError(f"perturb: noise: {error}") from error

    def kinds(self, position: int) -> list[str]:
        return [spec.kind for spec, rows in zip(self._specs, self._chosen, strict=True) if position in rows]

    def changes(self, position: int, fields: Fields, files: Collection[str]) -> Fields:
        """The fields that change. `files` are those that hold a file's absolute path."""
        changed: Fields = {}
        steps: dict[str, list[SeededSpec]] = defaultdict(list)
        for number, spec in enumerate(self._specs):
            if position not in self._chosen[number]:
                continue
            random = Random(f"{self._seed} row {position} {number}")
            for key in self._targets(spec, fields, files):
                if spec.medium == "text":
                    before = (fields | changed)[key]
                    changed[key] = self._changes[number](before, random)
                    self._had_effect[number] |= changed[key] != before
                else:
                    steps[key].append((spec, random.getrandbits(64)))
        return changed | {key: str(_perturbed(Path(fields[key]), steps[key])) for key in steps}

    def check_effect(self) -> None:
        """After the last row. A word list with its columns the wrong way round would otherwise pass."""
        for number, had_effect in self._had_effect.items():
            spec = self._specs[number]
            if not had_effect:
                hint = "; its file's first column must be the dataset's language" * (
                    spec.kind == "code_switch"
                )
                raise InputError(f"perturb: {spec.summary} changes none of the rows that are played{hint}")

    def _targets(self, spec: Spec, fields: Fields, files: Collection[str]) -> list[str]:
        """One that changed nothing would pass clean input off as perturbed."""
        if spec.medium == "text":
            name = spec.field or "input"
            key = key_of(name, fields)
            is_sent = any(key_of(used, fields) == key for used in self._sent)
            if key is None or key in files or not is_sent or not isinstance(fields[key], str):
                raise ValueError(
                    f"perturb: {spec.kind} changes text, and the request sends no text from `{name}`;"
                    " give the perturbation a `field`"
                )
            return [key]
        named = [key for key in files if spec.field is None or key == key_of(spec.field, fields)]
        if not (keys := [key for key in named if medium_of(Path(fields[key])) == spec.medium]):
            where = f"`{spec.field}`" if spec.field else "this row"
            raise ValueError(
                f"perturb: {spec.kind} needs an {spec.medium} file, and none is sent from {where}"
            )
        return keys


def _perturbed(source: Path, steps: list[SeededSpec]) -> Path:
    def make() -> tuple[bytes, str]:
        # Imported late: NumPy is slow to load, and forked workers would share its threads and its seed.
        from numpy.random import default_rng

        from testbed.workload.perturb.audio import perturb_audio

        seeded = [(spec, default_rng(seed)) for spec, seed in steps]
        if medium_of(source) == "audio":
            return perturb_audio(source, seeded)
        require("PIL", "perturbing images")
        from testbed.workload.perturb.image import perturb_image

        return perturb_image(source, seeded)

    recipe = [
        [spec.model_dump(exclude={"file", "share", "field"}), seed]
        + ([digest(Path(spec.file))] if isinstance(spec, Noise) and spec.file else [])
        for spec, seed in steps
    ]
    return cached(source, recipe, make)
