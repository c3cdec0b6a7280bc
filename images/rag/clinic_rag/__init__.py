"""A sample RAG system: retrieval and a fallback on a small device, and a reader in the cloud."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Before ONNX Runtime starts, or it calls home.
