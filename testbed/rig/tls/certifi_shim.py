"""Copied to a service's PYTHONPATH as `certifi.py`: the real certifi, naming the run's bundle.

Much code passes `certifi.where()` itself, and reads no variable. This must run on any Python 3.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _become_certifi() -> None:
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("certifi", [folder for folder in sys.path if folder != here])
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("No module named 'certifi'", name="certifi")
    real = sys.modules["certifi"] = module_from_spec(spec)
    spec.loader.exec_module(real)

    def where() -> str:
        return os.path.join(os.path.dirname(here), "bundle.pem")

    def contents() -> str:
        with open(where()) as bundle:
            return bundle.read()

    for module in (real, sys.modules.get("certifi.core", real)):
        vars(module).update(where=where, contents=contents)


if __name__ == "certifi":
    _become_certifi()
