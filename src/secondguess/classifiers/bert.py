"""A BERT sentence encoder with int8 weights: as an ONNX graph for the CPU, and as a torch function for a GPU.

The graph rounds each token's activations with a scale of their own, and a batch holds texts of one length, without
padding. So a text's vector does not depend on its batch. The usual int8 graphs take one scale from the whole batch.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Weights = dict[str, np.ndarray]

# Without VNNI, x86 adds two products of an activation (up to 255) and a weight in 16 bits, which must not overflow.
LARGEST_WEIGHT = 64
WORDS = "embeddings.word_embeddings.weight"
PROJECTIONS = ("query", "key", "value")
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Architecture(NamedTuple):
    layers: int
    heads: int
    width: int
    epsilon: float  # of the layer norms
    pooling: str  # mean or cls


def quantised(weights: Weights) -> Weights:
    """transformers' weights, with each linear layer as an int8 `weight` [in, out] and a `scale` [out]."""
    found = {}
    for name, array in weights.items():
        name = name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
        if name.startswith("encoder.") and array.ndim == 2:
            scale = np.abs(array).max(1).astype(np.float32).clip(min=1e-12) / LARGEST_WEIGHT
            found[name], found[name.replace(".weight", ".scale")] = np.rint(array.T / scale).astype(np.int8), scale
        elif name.startswith("encoder.") or name.endswith(("embeddings.weight", "LayerNorm.weight", "LayerNorm.bias")):
            found[name] = array.astype(np.float16 if name == WORDS else np.float32)
    positions, types = (found.pop(f"embeddings.{name}_embeddings.weight") for name in ("position", "token_type"))
    return found | {"positions": positions + types[0]}


def graph(weights: Weights, shape: Architecture) -> bytes:
    """An ONNX model from subword `ids` [B, T] to pooled states [B, D]. It holds `weights` under their own names."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    arrays = dict(weights)

    def op(kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return the name of its output."""
        output = f"{kind}{len(nodes)}"
        names = [one if isinstance(one, str) else f"{output}.{index}" for index, one in enumerate(inputs)]
        arrays.update({name: np.asarray(one) for name, one in zip(names, inputs, strict=True) if name is not one})
        nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def rounded(states: str, largest: str) -> tuple[str, str]:
        """[N, D] as uint8 about 128, and the step of each row, [N, 1]."""
        step = op("Mul", op("Max", op("ReduceMax", largest, [1]), np.float32(0.2)), np.float32(1 / 127))
        steps = op("Reshape", step, [-1])
        return op("QuantizeLinear", states, steps, op("Expand", np.uint8(128), op("Shape", steps)), axis=0), step

    def linear(inputs: tuple[str, str], name: str) -> str:
        operands = inputs[0], f"{name}.weight", np.float32(1), f"{name}.scale", np.uint8(128)
        return op("Add", op("Mul", op("MatMulIntegerToFloat", *operands, domain=RUNTIME), inputs[1]), f"{name}.bias")

    def norm(states: str, name: str) -> str:
        return op("LayerNormalization", states, f"{name}.weight", f"{name}.bias", epsilon=shape.epsilon)

    def residual(states: str, update: tuple[str, str], name: str) -> str:
        return norm(op("Add", states, linear(update, f"{name}.dense")), f"{name}.LayerNorm")

    words = op("Cast", op("Gather", WORDS, "ids"), to=TensorProto.FLOAT)
    embedded = op("Add", words, op("Slice", "positions", [0], op("Shape", "ids", start=1)))  # [B, T, D]
    by_text, by_token = op("Shape", embedded), [-1, shape.width]
    by_head = op("Concat", op("Shape", "ids"), [shape.heads, -1], axis=0)
    states = norm(op("Reshape", embedded, by_token), "embeddings.LayerNorm")  # [B * T, D]
    for layer in (f"encoder.layer.{index}" for index in range(shape.layers)):
        inputs = rounded(states, op("Abs", states))
        query, key, value = (
            op("Transpose", op("Reshape", linear(inputs, f"{layer}.attention.self.{name}"), by_head), perm=order)
            for name, order in zip(PROJECTIONS, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        scores = op("FusedMatMul", query, key, alpha=(shape.width / shape.heads) ** -0.5, domain=RUNTIME)
        attended = op("Transpose", op("MatMul", op("Softmax", scores), value), perm=[0, 2, 1, 3])  # [B, T, H, D / H]
        attended = op("Reshape", attended, by_token)
        states = residual(states, rounded(attended, op("Abs", attended)), f"{layer}.attention.output")
        hidden = op("Gelu", linear(rounded(states, op("Abs", states)), f"{layer}.intermediate.dense"))
        states = residual(states, rounded(hidden, hidden), f"{layer}.output")  # GELU stays above -0.2.
    states = op("Reshape", states, by_text)
    pooled = op("ReduceMean", states, [1], keepdims=0) if shape.pooling == "mean" else op("Gather", states, 0, axis=1)

    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["B", "T"])
    result = helper.make_tensor_value_info(pooled, TensorProto.FLOAT, ["B", shape.width])
    model = helper.make_model(
        helper.make_graph(nodes, "bert", [ids], [result]),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME, 1)],
        ir_version=9,
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model.SerializeToString()


def on_cpu(model: bytes) -> Callable[[np.ndarray], np.ndarray]:
    """Each call takes one thread, and several threads may call at once."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller imported it before us
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Its fused Add and LayerNormalization is several times slower than the two apart.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda ids: session.run(None, {"ids": ids})[0]


def on_gpu(model: bytes, shape: Architecture, device: str) -> Callable[[np.ndarray], np.ndarray]:
    """With the graph's weights, in float32. It does not round the activations."""
    import onnx
    import torch
    from torch.nn.functional import gelu, layer_norm, scaled_dot_product_attention

    arrays = {one.name: onnx.numpy_helper.to_array(one) for one in onnx.load_from_string(model).graph.initializer}
    weights = {name: torch.tensor(array, dtype=torch.float32, device=device) for name, array in arrays.items()}

    def linear(states: torch.Tensor, name: str) -> torch.Tensor:
        return states @ weights[f"{name}.weight"] * weights[f"{name}.scale"] + weights[f"{name}.bias"]

    def norm(states: torch.Tensor, name: str) -> torch.Tensor:
        return layer_norm(states, [shape.width], weights[f"{name}.weight"], weights[f"{name}.bias"], shape.epsilon)

    def residual(states: torch.Tensor, update: torch.Tensor, name: str) -> torch.Tensor:
        return norm(states + linear(update, f"{name}.dense"), f"{name}.LayerNorm")

    def forward(ids: np.ndarray) -> np.ndarray:
        embedded = weights[WORDS][torch.tensor(ids, device=device)] + weights["positions"][: ids.shape[1]]
        states = norm(embedded, "embeddings.LayerNorm")  # [B, T, D]
        for layer in (f"encoder.layer.{index}" for index in range(shape.layers)):
            projected = (linear(states, f"{layer}.attention.self.{name}") for name in PROJECTIONS)
            query, key, value = (one.unflatten(2, (shape.heads, -1)).transpose(1, 2) for one in projected)
            attended = scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
            states = residual(states, attended, f"{layer}.attention.output")
            states = residual(states, gelu(linear(states, f"{layer}.intermediate.dense")), f"{layer}.output")
        return (states.mean(1) if shape.pooling == "mean" else states[:, 0]).cpu().numpy()

    return forward
