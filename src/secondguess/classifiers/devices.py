"""The devices that a classifier can compute on."""

import re
from typing import Any

from secondguess.errors import SecondguessError


def usable(device: str) -> str:
    """`device`, if this machine has it. Only a GPU needs torch."""
    named = re.fullmatch(r"cpu|cuda(?::(\d{1,4}))?", str(device))
    if not named:
        raise SecondguessError(f"The device must be cpu or cuda, not '{device}'.")
    if named[0] != "cpu":
        import torch

        if not torch.cuda.is_available() or int(named[1] or 0) >= torch.cuda.device_count():
            raise SecondguessError(
                f"The device is {device}, but no such GPU is visible. Use cpu, or check CUDA_VISIBLE_DEVICES."
            )
    return named[0]


def room(device: Any) -> int:
    """How many times a CPU's batch a device takes at once. A GPU gets one for each 4 GiB of its memory, up to 16."""
    if str(device) == "cpu":
        return 1
    import torch

    return min(max(torch.cuda.get_device_properties(device).total_memory >> 32, 1), 16)
