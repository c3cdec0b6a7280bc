"""Logs its secrets and gives them away, as a careless service would."""

import hashlib
import os
import sys

from tiny import serve

secrets = [os.environ[name] for name in ("API_KEY", "DATABASE", "INNOCENT")] + sys.argv[1:]
print(*secrets)
digest = hashlib.sha256(" ".join(secrets).encode()).hexdigest()
serve(lambda path, body: (500, {"secrets": secrets, "path": path, "body": body, "digest": digest}))
