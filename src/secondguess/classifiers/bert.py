"""A BERT sentence encoder with int8 weights, as an ONNX graph.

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
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Shape(NamedTuple):
    layers: int
    heads: int
    width: int
    epsilon: float  # of the layer norms
    pooling: str  # mean or cls
    dimensions: int  # how many of the pooled state's first entries are kept


def quantised(weights: Weights) -> Weights:
    """transformers' float32 weights, with each linear layer as an int8 `weight` [in, out] and a `scale` [out]."""
    found = {}
    for name, array in weights.items():
        name = name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
        if name.startswith("encoder.") and array.ndim == 2:
            scale = np.abs(array).max(1).clip(min=1e-12) / LARGEST_WEIGHT
            found[name] = np.rint(array.T / scale).astype(np.int8)
            found[name.replace(".weight", ".scale")] = scale
        else:
            found[name] = array.astype(np.float16) if name == WORDS else array
    first_type = found["embeddings.token_type_embeddings.weight"][0]
    return found | {"positions": found["embeddings.position_embeddings.weight"] + first_type}


class _Rounded(NamedTuple):
    values: str  # [N, D], uint8 about 128
    step: str  # [N, 1]


class _Builder:
    """Each method adds nodes to the graph, and returns the name of their output. N is B * T."""

    def __init__(self, weights: Weights, shape: Shape) -> None:
        self.weights = weights
        self.shape = shape
        self.nodes: list[Any] = []
        self.constants: Weights = {}  # only those in use: a checkpoint may hold other heads' weights too

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Each input is the name of an output, or a constant."""
        from onnx import helper

        output = f"{kind}{len(self.nodes)}"
        names = []
        for index, value in enumerate(inputs):
            if not isinstance(value, str):
                self.constants[f"{output}.{index}"] = np.asarray(value)
                value = f"{output}.{index}"
            names.append(value)
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def pooled(self) -> str:
        """From subword `ids` [B, T] to [B, dimensions]."""
        from onnx import TensorProto

        op = self.op
        words = op("Cast", op("Gather", self.weights[WORDS], "ids"), to=TensorProto.FLOAT)
        positions = op("Slice", self.weights["positions"], [0], op("Shape", "ids", start=1))
        embedded = op("Add", words, positions)  # [B, T, D]
        by_head = op("Concat", op("Shape", "ids"), [self.shape.heads, -1], axis=0)
        states = self.norm(op("Reshape", embedded, [-1, self.shape.width]), "embeddings.LayerNorm")  # [N, D]
        for index in range(self.shape.layers):
            layer = f"encoder.layer.{index}"
            attended = self.attention(states, by_head, f"{layer}.attention.self")
            states = self.residual(states, self.rounded(attended), f"{layer}.attention.output")
            hidden = op("Gelu", self.linear(self.rounded(states), f"{layer}.intermediate.dense"))
            states = self.residual(states, self.rounded(hidden, signed=False), f"{layer}.output")
        states = op("Reshape", states, op("Shape", embedded))  # [B, T, D]
        if self.shape.pooling == "mean":
            pooled = op("ReduceMean", states, [1], keepdims=0)
        else:
            pooled = op("Gather", states, 0, axis=1)
        return op("Slice", pooled, [0], [self.shape.dimensions], [1])

    def attention(self, states: str, by_head: str, name: str) -> str:
        op = self.op
        inputs = self.rounded(states)

        def projected(projection: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", self.linear(inputs, f"{name}.{projection}"), by_head), perm=order)

        query = projected("query", [0, 2, 1, 3])  # [B, H, T, D / H]
        key = projected("key", [0, 2, 3, 1])  # [B, H, D / H, T]
        value = projected("value", [0, 2, 1, 3])  # [B, H, T, D / H]
        scores = op("FusedMatMul", query, key, alpha=(self.shape.width / self.shape.heads) ** -0.5, domain=RUNTIME)
        attended = op("MatMul", op("Softmax", scores), value)
        return op("Reshape", op("Transpose", attended, perm=[0, 2, 1, 3]), [-1, self.shape.width])  # [N, D]

    def rounded(self, states: str, signed: bool = True) -> _Rounded:
        """GELU stays above -0.2, so its output needs no absolute value."""
        op = self.op
        largest = op("ReduceMax", op("Abs", states) if signed else states, [1])
        step = op("Mul", op("Max", largest, np.float32(0.2)), np.float32(1 / 127))
        steps = op("Reshape", step, [-1])
        zeros = op("Expand", np.uint8(128), op("Shape", steps))
        return _Rounded(op("QuantizeLinear", states, steps, zeros, axis=0), step)

    def linear(self, inputs: _Rounded, name: str) -> str:
        weight, scale, bias = (self.weights[f"{name}.{part}"] for part in ("weight", "scale", "bias"))
        operands = inputs.values, weight, np.float32(1), scale, np.uint8(128)
        product = self.op("MatMulIntegerToFloat", *operands, domain=RUNTIME)
        return self.op("Add", self.op("Mul", product, inputs.step), bias)

    def norm(self, states: str, name: str) -> str:
        gain, bias = (self.weights[f"{name}.{part}"] for part in ("weight", "bias"))
        return self.op("LayerNormalization", states, gain, bias, epsilon=self.shape.epsilon)

    def residual(self, states: str, update: _Rounded, name: str) -> str:
        return self.norm(self.op("Add", states, self.linear(update, f"{name}.dense")), f"{name}.LayerNorm")


def graph(weights: Weights, shape: Shape) -> bytes:
    """An ONNX model from subword `ids` [B, T] to pooled states, from `quantised` weights."""
    from onnx import TensorProto, helper, numpy_helper

    builder = _Builder(weights, shape)
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["B", "T"])
    result = helper.make_tensor_value_info(builder.pooled(), TensorProto.FLOAT, ["B", shape.dimensions])
    model = helper.make_model(
        helper.make_graph(builder.nodes, "bert", [ids], [result]),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME, 1)],
        ir_version=9,
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in builder.constants.items())
    return model.SerializeToString()


def runner(model: bytes) -> Callable[[np.ndarray], np.ndarray]:
    """Each call takes one thread, and several threads may call at once."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller imported it before us
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Its fused Add and LayerNormalization is several times slower than the two apart.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda ids: session.run(None, {"ids": ids})[0]
