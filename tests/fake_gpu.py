"""A GPU for tests: CPU tensors whose storage carries a mark, under CUDA's rules for mixing them.

It covers one thread of one process, and knows nothing of kernels, autocast or memory.
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CROSSING = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to", "expand_as", "view_as"}
WAITING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "cpu", "nonzero", "unique", "allclose"}
STRICT = {"cat", "stack", "dot"}  # Elsewhere a CPU scalar may join in.


def marked(x):
    return isinstance(x, Tensor) and hasattr(x.untyped_storage(), "on_gpu")


def rnn_in_tf32():
    cudnn = torch.backends.cudnn
    return cudnn.rnn.fp32_precision == "tf32" if hasattr(cudnn, "fp32_precision") else cudnn.allow_tf32


class FakeGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.device, self.calls = torch.device("cuda", 0), Counter()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        there = any(map(marked, tensors))
        if name == "__get__" and there:
            facts = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
            if (attribute := func.__self__.__name__) in facts:
                return facts[attribute]
        masked = name == "__getitem__" and any(x.dtype == torch.bool for x in tensors[1:])
        self.calls["waits", True] += there and (name in WAITING or masked)  # The host needs the device's result.
        if name in ("numpy", "__array__") and there:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy. Use Tensor.cpu() first.")
        if name in ("to", "cpu", "cuda", "type_as"):
            return self.moved(name, args, kwargs)
        if name in CROSSING:
            return func(*args, **kwargs)
        if there:
            self.check(name, args, tensors)
        if kwargs.get("device") is not None:
            there = torch.device(kwargs["device"]).type == self.device.type
            kwargs["device"] = "cpu" if there else kwargs["device"]
        if there and kwargs.get("generator") is not None:
            raise RuntimeError(f"Expected a '{self.device.type}' device type for generator but found 'cpu'")
        self.calls[name, there] += 1
        result = func(*args, **kwargs)
        if there and name in ("lstm", "gru") and torch.backends.cudnn.enabled:
            self.as_cudnn(args, kwargs["train"] if "train" in kwargs else args[6], result[0])
        return self.mark(result) if there else result

    def check(self, name, args, tensors):
        if name in ("__getitem__", "__setitem__") and marked(args[0]):  # The indices may be anywhere.
            tensors = args[2:] if any(isinstance(x, Tensor) for x in tree_leaves(args[1])) else ()
        for x in tensors:
            if isinstance(x, Tensor) and not marked(x) and x.numel() and (x.dim() or name in STRICT):
                raise RuntimeError(f"Expected all tensors to be on the same device in {name}: {self.device} and cpu")

    def moved(self, name, args, kwargs):
        x, copy = args[0], kwargs.pop("copy", False)
        if name in ("cpu", "cuda"):
            there, dtype = name == "cuda", None
        elif len(args) > 1 and isinstance(args[1], Tensor):
            there, dtype = marked(args[1]), args[1].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            there = marked(x) if device is None else device.type == self.device.type
        layout = kwargs.get("memory_format", torch.preserve_format)
        result = x.to(dtype or x.dtype, copy=copy or there != marked(x), memory_format=layout)
        return self.mark(result) if there else result

    def mark(self, result):
        for x in tree_leaves(result):
            if isinstance(x, Tensor):
                x.untyped_storage().on_gpu = True
        return result

    def as_cudnn(self, args, training, output):
        def refuse(_):
            raise RuntimeError("cudnn RNN backward can only be called in training mode")

        if not all(x.is_contiguous() for x in tree_leaves(args[1:3])):
            raise RuntimeError("rnn: hx, cx or a weight is not contiguous")
        self.calls["scattered rnn weights", True] += len({x.untyped_storage().data_ptr() for x in args[2]}) > 1
        self.calls["rnn in tf32", True] += rnn_in_tf32()
        self.calls["rnn not deterministic", True] += not torch.are_deterministic_algorithms_enabled()
        if output.requires_grad and not training:
            output.register_hook(refuse)


@contextmanager
def fake_gpu(gibibytes=16):
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_name": "fake"}
    answers |= {"get_device_capability": (7, 0), "is_bf16_supported": True, "is_current_stream_capturing": False}
    answers |= {"set_device": None, "get_rng_state_all": [], "set_rng_state_all": None}
    answers["get_device_properties"] = SimpleNamespace(total_memory=gibibytes << 30)
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        stack.enter_context(mock.patch("torch.accelerator.is_available", lambda: False))  # Nothing can be pinned.
        stack.enter_context(mock.patch("joblib.cpu_count", lambda: 1))  # Other processes would have no GPU.
        yield stack.enter_context(FakeGpu())
