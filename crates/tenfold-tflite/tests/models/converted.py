"""Writes the models that TensorFlow's converter and LiteRT's quantizer make.

Run it with tensorflow-cpu 2.21, ai-edge-litert 2.4 and ai-edge-quantizer 0.10.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import qtyping, quantizer
from answers import reals, record


def convert(function: Callable[..., Any], *inputs: np.ndarray | tf.TensorSpec, **settings: Any) -> bytes:
    specs = [own if isinstance(own, tf.TensorSpec) else tf.TensorSpec(own.shape, own.dtype) for own in inputs]
    module = function if isinstance(function, tf.Module) else tf.Module()
    module.serve = tf.function(function.__call__ if function is module else function, input_signature=specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.serve.get_concrete_function()], module)
    for name, value in settings.items():
        setattr(converter, name, value)
    return converter.convert()


def multi_add(a: tf.Tensor, b: tf.Tensor, c: tf.Tensor, d: tf.Tensor) -> list[tf.Tensor]:
    shared = b + c
    return [a + shared, d + shared]


def classifier(image: tf.Tensor) -> tf.Tensor:
    x = tf.nn.relu6(tf.nn.conv2d(image, reals(3, 3, 3, 4), 2, "SAME") + reals(4))
    x = tf.nn.depthwise_conv2d(x, reals(3, 3, 4, 1), [1, 1, 1, 1], "SAME")
    return tf.nn.softmax(tf.reduce_mean(x, [1, 2]) @ (reals(4, 5) / 9))


def dense_and_embedding(ids: tf.Tensor, features: tf.Tensor) -> list[tf.Tensor]:
    return [tf.nn.relu(features @ reals(64, 16) + reals(16)), looked_up(tf.constant(reals(20, 64)), ids)]


@tf.function(experimental_implements="embedding_matmul")
def looked_up(table: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    return tf.gather(table, ids)


class History(tf.Module):
    """Its variable grows, but the converter states its first shape wherever it is read."""

    def __init__(self) -> None:
        self.rows = tf.Variable(reals(1, 3), shape=[None, 3])

    def __call__(self, row: tf.Tensor) -> tf.Tensor:
        self.rows.assign(tf.concat([self.rows, row], 0))
        return self.rows * 2


def draws(logits: tf.Tensor) -> list[tf.Tensor]:
    return [
        tf.raw_ops.RandomUniform(shape=[2, 3], dtype=tf.float32, seed=7, seed2=-3) + logits,
        tf.raw_ops.RandomStandardNormal(shape=[3, 2], dtype=tf.float32, seed=0, seed2=2**40 + 9),
        tf.raw_ops.Multinomial(logits=logits, num_samples=7, seed=5, seed2=6),
    ]


def quantized(model: bytes, bits: int, granularity: qtyping.QuantGranularity) -> bytes:
    tool = quantizer.Quantizer(bytearray(model))
    tool.add_dynamic_config(".*", qtyping.TFLOperationName.ALL_SUPPORTED, bits, granularity)
    return bytes(tool.quantize().quantized_model)


def in_order_of(model: bytes, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """The converter chooses the inputs' order. Each of these has an element type of its own."""
    ports = Interpreter(model_content=model).get_input_details()
    return [own for port in ports for own in inputs if own.dtype == port["dtype"]]


def main() -> None:
    addends = [reals(1, 8, 8, 3) * (place + 1) for place in range(4)]
    record("multi_add.tflite", convert(multi_add, *addends), [addends])
    image = reals(1, 8, 8, 3)
    record("classifier.tflite", convert(classifier, image), [[image]])
    rows = [[reals(1, 3) + run] for run in range(3)]
    record("history.tflite", convert(History(), rows[0][0]), rows)
    logits = reals(2, 3)
    record("draws.tflite", convert(draws, logits), [[logits]] * 3)

    # LiteRT rounds a dense layer's input to bytes, which leaves zeros and ones as they are.
    inputs = [np.int32([19, 0, 7]), (reals(2, 64) > 0).astype("float32")]
    model = convert(dense_and_embedding, *inputs)
    granularities = qtyping.QuantGranularity
    for name, bits, granularity in (
        ("int4_blocks", 4, granularities.BLOCKWISE_32),
        ("int4_channels", 4, granularities.CHANNELWISE),
        ("int2_channels", 2, granularities.CHANNELWISE),
    ):
        small = quantized(model, bits, granularity)
        record(f"{name}.tflite", small, [in_order_of(small, inputs)], with_xnnpack=True)


if __name__ == "__main__":
    main()
