"""An agent harness that gets real work out of small local language models."""

import os

# ONNX Runtime, under OCR, embeddings and transcription, reports to its maker unless told not to.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
