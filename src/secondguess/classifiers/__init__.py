"""Everything that turns texts into `Outputs`."""

import os

# Both libraries read their switch when they are imported. Without it, ONNX Runtime writes a device id and queues an
# event before any call could stop it, and the hub's client reports on the environment with each request.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
