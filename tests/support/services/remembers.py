"""Says what each file that it is given holds, and adds to it. It also removes the file `doomed`."""

import os
import sys
from pathlib import Path

from tiny import serve

for name in sys.argv[1:]:
    path = Path(name).expanduser()
    print(f"{name}={path.read_text() if path.exists() else ''}")
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write("+")
if os.path.exists("doomed"):
    print("doomed is there")
    os.remove("doomed")
serve(lambda path, body: {"answer": "Paris"})
