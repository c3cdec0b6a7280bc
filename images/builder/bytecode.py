"""Compiles Python ahead of time: under qemu or on a paced CPU, compiling at import dominates start-up."""

import compileall
import py_compile
from pathlib import Path


def precompile(folder: Path, path_in_image: str) -> None:
    """Bytecode is the same on every architecture. It is keyed by hash because layers alter mtimes."""
    compileall.compile_dir(
        folder,
        ddir=path_in_image,
        quiet=2,
        invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
    )
