"""Writes models with each variant of the operators that converters seldom give, by LiteRT's own schema.

Run it with ai-edge-litert 2.4.
"""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from answers import reals, record
from flatbuffers import flexbuffers

RANDOM = np.random.default_rng(0)


class Graph:
    """A subgraph that is being filled. The result of each operator is one of its outputs."""

    def __init__(self, model: schema.ModelT | None = None) -> None:
        if model is None:
            model = schema.ModelT()
            model.version = 3
            model.buffers = [schema.BufferT()]
            model.operatorCodes = []
            model.subgraphs = []
        self.model = model
        self.index = len(model.subgraphs)
        self.values: list[np.ndarray] = []
        self.later_runs: list[list[np.ndarray]] = []
        self.own = schema.SubGraphT()
        self.own.tensors, self.own.operators, self.own.inputs, self.own.outputs = [], [], [], []
        model.subgraphs.append(self.own)

    def tensor(self, dtype: Any, shape: tuple[int, ...]) -> int:
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.own.tensors)}"
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        tensor.shape = list(shape)
        tensor.hasRank = True
        self.own.tensors.append(tensor)
        return len(self.own.tensors) - 1

    def input(self, value: np.ndarray) -> int:
        self.values.append(value)
        self.own.inputs.append(self.tensor(value.dtype, value.shape))
        return self.own.inputs[-1]

    def constant(self, value: np.ndarray) -> int:
        index = self.tensor(value.dtype, value.shape)
        self.own.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(value.tobytes(), "uint8")
        return index

    def apply(self, name: str, inputs: list[int], *outputs: int, **options: Any) -> None:
        code = schema.OperatorCodeT()
        operator = schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = name
            operator.customOptions = list(flexbuffers.Dumps(options))
        elif options:
            table = name.title().replace("_", "") + "Options"
            union = "" if hasattr(schema.BuiltinOptions, table) else "2"
            fields = getattr(schema, table + "T")()
            vars(fields).update(options)
            setattr(operator, f"builtinOptions{union}Type", vars(getattr(schema, f"BuiltinOptions{union}"))[table])
            setattr(operator, f"builtinOptions{union}", fields)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = inputs, list(outputs)
        self.model.operatorCodes.append(code)
        self.own.operators.append(operator)
        self.own.outputs += outputs

    def combiner(self, name: str | None, dtype: Any, shape: tuple[int, ...] = ()) -> int:
        """A subgraph that makes one tensor of two."""
        body = Graph(self.model)
        pair = [body.input(np.zeros(shape, dtype)) for _ in range(2)]
        if name:
            body.apply(f"STABLEHLO_{name}", pair, body.tensor(dtype, shape))
        else:
            body.own.outputs = pair[1:]
        return body.index

    def content(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def integers(low: int, high: int, *shape: int, dtype: str = "int32") -> np.ndarray:
    return RANDOM.integers(low, high, shape).astype(dtype)


def elementwise(graph: Graph) -> None:
    for dtype, names in (
        ("float32", "ADD MULTIPLY MAXIMUM MINIMUM"),
        ("int8", "ADD MULTIPLY MAXIMUM AND SHIFT_LEFT"),
        ("int32", "MINIMUM AND SHIFT_LEFT"),
        ("bool", "ADD MULTIPLY AND"),
    ):
        pair = [graph.input(integers(low, high, 2, 3, dtype=dtype)) for low, high in ((-99, 99), (0, 4))]
        for name in names.split():
            graph.apply(f"STABLEHLO_{name}", pair, graph.tensor(dtype, (2, 3)))


def gathers(graph: Graph) -> None:
    x = graph.input(reals(4, 5, 3))
    for starts, offsets, collapsed, indexed, vector_axis, sizes, shape in (
        (integers(-2, 7, 2, 3, 2), [2, 3], [0], [1, 0], 2, [1, 2, 2], (2, 3, 2, 2)),
        (integers(-2, 7, 2, 3, dtype="int64"), [0, 2, 3], [], [2, 0], 0, [2, 5, 2], (2, 3, 5, 2)),
        (integers(-2, 7, 6), [0, 2], [1], [1], 1, [4, 1, 3], (4, 6, 3)),
        (integers(0, 3, 3), [], [0, 1, 2], [0, 1, 2], 0, [1, 1, 1], ()),
    ):
        options = {"offsetDims": offsets, "collapsedSliceDims": collapsed, "startIndexMap": indexed}
        options |= {"indexVectorDim": vector_axis, "sliceSizes": sizes}
        graph.apply("STABLEHLO_GATHER", [x, graph.input(starts)], graph.tensor("float32", shape), **options)


def scatters(graph: Graph) -> None:
    x = graph.input(reals(4, 5, 3))
    for name, starts, shape, window, inserted, indexed, vector_axis in (
        (None, integers(-1, 5, 2, 3, 2), (2, 3, 2, 2), [2, 3], [0], [1, 0], 2),
        ("ADD", integers(-1, 4, 2, 3, dtype="int64"), (2, 3, 5, 2), [0, 2, 3], [], [2, 0], 0),
        ("MULTIPLY", integers(0, 6, 6), (4, 6, 3), [0, 2], [1], [1], 1),
        ("MAXIMUM", integers(0, 3, 7, 3), (7,), [], [0, 1, 2], [0, 1, 2], 1),
        ("MINIMUM", integers(0, 3, 1), (5, 3), [0, 1], [0], [0], 0),
    ):
        options = {"updateWindowDims": window, "insertedWindowDims": inserted, "scatterDimsToOperandDims": indexed}
        options |= {"indexVectorDim": vector_axis, "updateComputationSubgraphIndex": graph.combiner(name, "float32")}
        inputs = [x, graph.input(starts), graph.input(reals(*shape))]
        graph.apply("STABLEHLO_SCATTER", inputs, graph.tensor("float32", (4, 5, 3)), **options)


def windows(graph: Graph) -> None:
    for name, x, initial, sizes, strides, spacing, dilations, pads in (
        ("MAXIMUM", reals(5, 7), -np.inf, [2, 3], [2, 2], [1, 1], [1, 1], [0, 1, 1, 1]),
        ("ADD", reals(5, 7), 0.5, [3, 2], [1, 3], [2, 1], [1, 2], [2, 0, -1, 1]),
        ("ADD", integers(-9, 9, 2, 6), 0, [1, 6], [1, 1], [1, 1], [1, 1], [0, 0, 5, 0]),
        ("MULTIPLY", reals(4, 3), 2, [2, 1], [1, 2], [1, 3], [2, 1], [0, 0, 0, 0]),
        ("AND", reals(4, 3) < 1, True, [2, 2], [1, 1], [1, 1], [1, 1], [1, 0, 0, 0]),
    ):
        options = {"windowDimensions": sizes, "windowStrides": strides, "baseDilations": spacing, "padding": pads}
        options |= {"windowDilations": dilations, "bodySubgraphIndex": graph.combiner(name, x.dtype)}
        inputs = [graph.input(x), graph.constant(np.array(initial, x.dtype))]
        graph.apply("STABLEHLO_REDUCE_WINDOW", inputs, graph.tensor(x.dtype, (1, 1)), **options)
    lists = [graph.constant(np.int64(own)) for own in ([2, 2], [1, 2], [2, 1])]
    inputs = [graph.input(reals(5, 6)), graph.constant(np.array(0.25, "float32")), *lists]
    for function in (schema.ReduceWindowFunction.ADD, schema.ReduceWindowFunction.MINIMUM):
        graph.apply("REDUCE_WINDOW", inputs, graph.tensor("float32", (3, 3)), reduceFunction=function)


def bits(graph: Graph) -> None:
    # The counter passes 32 bits.
    state = np.uint64([0xFEDCBA9876543210, 2**32 - 2, 2**63 + 5])
    for algorithm, length, dtype, shape in (
        (schema.RngAlgorithm.DEFAULT, 2, "uint32", (2, 5)),
        (schema.RngAlgorithm.PHILOX, 3, "int64", (7,)),
        (schema.RngAlgorithm.THREEFRY, 2, "int32", (3, 3)),
        (schema.RngAlgorithm.THREEFRY, 2, "uint64", ()),
    ):
        outputs = [graph.tensor("uint64", (length,)), graph.tensor(dtype, shape)]
        graph.apply("STABLEHLO_RNG_BIT_GENERATOR", [graph.input(state[:length])], *outputs, algorithm=algorithm)


def cases(graph: Graph) -> None:
    pair = [graph.input(reals(3) + shift) for shift in (0, 2)]
    branches = [graph.combiner(name, "float32", (3,)) for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")]
    inputs = [graph.input(np.array(-1, "int32")), *pair]
    graph.apply("STABLEHLO_CASE", inputs, graph.tensor("float32", (3,)), branchSubgraphIndices=branches)
    graph.later_runs = [[*graph.values[:2], np.array(index, "int32")] for index in range(5)]


def growth(graph: Graph) -> None:
    """A variable gains a row in each run. It is read into a tensor that states no axes."""

    def handle(own: Graph) -> int:
        tensor = own.tensor("int32", ())
        own.own.tensors[tensor].type = schema.TensorType.RESOURCE
        own.apply("VAR_HANDLE", [], tensor, sharedName="rows")
        return own.own.outputs.pop()

    start = Graph(graph.model)
    start.apply("ASSIGN_VARIABLE", [handle(start), start.constant(reals(2, 3))])
    graph.apply("CALL_ONCE", [], initSubgraphIndex=start.index)
    rows = handle(graph)
    before, after = [graph.tensor("float32", ()) for _ in range(2)]
    graph.own.tensors[before].hasRank = False
    graph.apply("READ_VARIABLE", [rows], before)
    graph.apply("CONCATENATION", [before, graph.input(reals(1, 3))], after, axis=0)
    graph.apply("ASSIGN_VARIABLE", [rows, after])
    graph.later_runs = [[reals(1, 3) + run] for run in (1, 2)]


def narrow_rows(graph: Graph) -> None:
    """Tables of two bits, with a scale for each block or for each row."""
    ids = graph.input(np.int32([4, 0, 4]))
    scales = reals(5, 2).astype("float16")
    for in_blocks in (True, False):
        table = graph.constant(integers(0, 256, 5, 16, dtype="uint8"))
        tensor = graph.own.tensors[table]
        tensor.type = schema.TensorType.INT2
        tensor.shape = [5, 64]
        tensor.quantization = schema.QuantizationParametersT()
        if in_blocks:
            details = schema.BlockwiseQuantizationT()
            vars(details).update(scales=graph.constant(scales), zeroPoints=-1, blockSize=32)
            tensor.quantization.details = details
            tensor.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
        else:
            vars(tensor.quantization).update(scale=np.abs(reals(5)), zeroPoint=[0] * 5)
        graph.apply("EMBEDDING_LOOKUP", [ids, table], graph.tensor("float32", (3, 64)))


def rotations(graph: Graph) -> None:
    x = graph.input(reals(1, 2, 256))
    for size in (8, 256):
        result = graph.tensor("float32", (1, 2, 256))
        graph.apply("aeq.hadamard_rotation", [x], result, hadamard_size=size, random_binary_vector=[1] * size)


if __name__ == "__main__":
    for fill in (elementwise, gathers, scatters, windows, bits, cases, growth, narrow_rows, rotations):
        graph = Graph()
        fill(graph)
        record(f"{fill.__name__}.tflite", graph.content(), [graph.values, *graph.later_runs])
