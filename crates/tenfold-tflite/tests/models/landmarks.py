"""Writes a model with MediaPipe's transforms, and the answers of MediaPipe's own kernels.

Run it with mediapipe 0.10.14 and ai-edge-litert 2.4.
"""

from array import array

import mediapipe as mp
import numpy as np
from answers import FOLDER, reals, save
from assembled import Graph

SIDE = 8
NAME = "landmarks.tflite"


def model(image: np.ndarray) -> Graph:
    graph = Graph()
    pixels = graph.input(image)
    landmarks = graph.constant(reals(1, 6, 3) * 2 + 4)
    matrix = graph.tensor("float32", (1, 4, 4))
    options = {"left_rotation_idx": 1, "right_rotation_idx": 4, "target_rotation_radians": 0.25}
    options |= {"output_height": 5, "output_width": 4, "scale_x": 1.5, "scale_y": 1.25}
    # An array becomes a typed vector, which MediaPipe requires.
    options |= {"subset_idxs": array("i", [0, 2, 3, 4, 5])}
    graph.apply("Landmarks2TransformMatrix", [landmarks], matrix, **options)
    crop = graph.tensor("float32", (1, 5, 4, 3))
    graph.apply("TransformTensorBilinear", [pixels, matrix], crop, output_height=5, output_width=4)
    for shape in ((1, 4, 2), (1, 4, 3)):
        graph.apply("TransformLandmarks", [graph.constant(reals(*shape)), matrix], graph.tensor("float32", shape))
    for code in graph.model.operatorCodes:
        code.version = 2
    places = graph.constant(reals(1, SIDE, SIDE, 2) * 3 + 4)
    graph.apply("Resampler", [pixels, places], graph.tensor("float32", image.shape))
    return graph


def answers(picture: np.ndarray, count: int) -> list[list[float]]:
    """MediaPipe's Python takes pictures and gives lists, so its calculators convert on both sides of the model."""
    places = range(count)
    config = f"""
        input_stream: "picture"
        node {{ calculator: "ImageToTensorCalculator" input_stream: "IMAGE:picture" output_stream: "TENSORS:inputs"
            options {{ [mediapipe.ImageToTensorCalculatorOptions.ext] {{
                output_tensor_width: {SIDE} output_tensor_height: {SIDE} output_tensor_float_range {{ min: 0 max: 1 }}
        }} }} }}
        node {{ calculator: "TfLiteCustomOpResolverCalculator" output_side_packet: "OP_RESOLVER:kernels" }}
        node {{ calculator: "InferenceCalculator" input_side_packet: "OP_RESOLVER:kernels"
            input_stream: "TENSORS:inputs" output_stream: "TENSORS:outputs"
            options {{ [mediapipe.InferenceCalculatorOptions.ext] {{
                model_path: "{FOLDER.resolve() / NAME}" delegate {{ tflite {{}} }}
        }} }} }}
        node {{ calculator: "SplitTensorVectorCalculator" input_stream: "outputs"
            output_stream: {[f"tensor_{place}" for place in places]}
            options {{ [mediapipe.SplitVectorCalculatorOptions.ext] {{
                {" ".join(f"ranges {{ begin: {place} end: {place + 1} }}" for place in places)}
        }} }} }}
    """
    for place in places:
        config += f"""node {{ calculator: "TensorsToFloatsCalculator"
            input_stream: "TENSORS:tensor_{place}" output_stream: "FLOATS:list_{place}" }}"""
    pipeline = mp.CalculatorGraph(graph_config=config)
    lists: dict[str, list[float]] = {}
    for place in places:
        pipeline.observe_output_stream(
            f"list_{place}", lambda name, packet: lists.update({name: mp.packet_getter.get_float_list(packet)})
        )
    pipeline.start_run()
    frame = mp.packet_creator.create_image_frame(picture, image_format=mp.ImageFormat.SRGB)
    pipeline.add_packet_to_input_stream("picture", frame.at(0))
    pipeline.close()
    return [lists[f"list_{place}"] for place in places]


if __name__ == "__main__":
    picture = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), "uint8")
    image = (picture[None] / 255).astype("float32")
    graph = model(image)
    (FOLDER / NAME).write_bytes(graph.content())
    shapes = [graph.own.tensors[output].shape for output in graph.own.outputs]
    lists = answers(picture, len(shapes))
    save(NAME, [[image]], [[np.float32(own).reshape(shape) for own, shape in zip(lists, shapes, strict=True)]])
