"""Plays generated systems with whichever testbed is on PYTHONPATH, which is so imported only once.

A line of input is a system's folder, and a line of output its result. A run that is there is only scored.
"""

import json
import sys
from pathlib import Path

from testbed import api

for line in sys.stdin:
    run = Path(line.rstrip("\n"), "run")
    try:
        result = api.score(run) if run.exists() else api.run(run.with_name("scenario.yaml"), out=run)
        print(result.model_dump_json(include={"verdict", "gates", "doubts"}), flush=True)
    except Exception as error:  # A crash is one more run with no verdict.
        print(json.dumps({"error": repr(error)}), flush=True)
