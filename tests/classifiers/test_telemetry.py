import subprocess
import sys
from pathlib import Path

import secondguess

QUICK_RUN = Path(__file__).parents[1] / "saved/format_3/quick"
# If the switch were missing, this would stop the import, so that even a failing test sends nothing.
PROGRAM = """
import os, sys

def guard(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(guard)
import secondguess

secondguess.load(sys.argv[1]).predict("refund my payment")
assert "onnxruntime" in sys.modules
"""


def test_the_int8_encoder_leaves_no_device_id_and_queues_no_event(tmp_path):
    """The environment is bare, because ONNX Runtime keeps quiet where it sees a CI service's variables."""
    environment = {"HOME": str(tmp_path), "PYTHONPATH": str(Path(secondguess.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", PROGRAM, QUICK_RUN], env=environment, cwd=tmp_path, check=True)
    assert list(tmp_path.rglob("*")) == []
