"""A sample vision system: ResNet-18, which abstains when it is unsure."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Before ONNX Runtime starts, or it calls home.
