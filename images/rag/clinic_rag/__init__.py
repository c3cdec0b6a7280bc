"""A sample RAG system: retrieval on a small device, and a reader with a real model in the cloud."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Before ONNX Runtime starts, or it calls home.
