"""Float32 inference through oneDNN's linear layer. On AMD processors an encoder is 1.7 times as fast as with MKL."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

FEWEST_ROWS = 64  # It rearranges the weights for each call, which fewer do not pay for.
AVAILABLE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


class OneDnnLinear(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and AVAILABLE and len(args) == 3 and not torch.is_grad_enabled():
            x = args[0]
            if x.is_cpu and x.dtype == torch.float32 and x.numel() >= FEWEST_ROWS * x.shape[-1]:
                return torch.ops.mkldnn._linear_pointwise(x.contiguous(), *args[1:], "none", [], "")
        return func(*args, **kwargs or {})
