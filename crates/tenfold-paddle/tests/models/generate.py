"""Writes each family of cases.py as a model, with its inputs and Paddle's own answers.

Run it with paddlepaddle 3.3.1 for the folder `pir`, and with 2.6.2 for `legacy`. Arguments name the
families to write, which by default are all.
"""

import json
import sys
from pathlib import Path

import cases
import numpy as np
import paddle
from paddle.base.proto import framework_pb2


class Inputs:
    """Declares each input when a case first reads it."""

    def __init__(self):
        self.declared, self.values = [], {}

    def __getattr__(self, name):
        value, open_axes = cases.inputs()[name]
        shape = [-1 if axis in open_axes else size for axis, size in enumerate(value.shape)]
        self.declared.append(paddle.static.data(name, shape, value.dtype))
        self.values[name] = value
        setattr(self, name, self.declared[-1])
        return self.declared[-1]


def export(family, prefix):
    """Gives the inputs by name, and the answers by case in the order of the model's outputs."""
    paddle.seed(0)
    main, startup, inputs, results = paddle.static.Program(), paddle.static.Program(), Inputs(), {}
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        for name, case in family.items():
            results |= {f"{name}.{index}": result for index, result in enumerate(paddle.utils.flatten(case(inputs)))}
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(startup)
        if weight := paddle.static.global_scope().find_var(cases.STORED_AS_BYTES):
            weight.get_tensor().set(np.array(weight.get_tensor()).astype("int8"), paddle.CPUPlace())
        paddle.static.save_inference_model(str(prefix), inputs.declared, list(results.values()), executor, program=main)
    program, names, targets = paddle.static.load_inference_model(str(prefix), executor)
    values = {name: inputs.values[name] for name in names}
    answers = executor.run(program, feed=values, fetch_list=targets, return_numpy=False)
    return values, dict(zip(results, map(np.array, answers), strict=False))


def shrink(prefix):
    """Drops what only training and debugging read."""
    if cases.IS_PIR:
        path = prefix.with_suffix(".json")

        def lean(entries):
            return {key: value for key, value in entries.items() if key not in ("OA", "DA", "QA")}

        path.write_text(json.dumps(json.loads(path.read_text(), object_hook=lean), separators=(",", ":")))
        return
    path = prefix.with_suffix(".pdmodel")
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for operation in (operation for block in program.blocks for operation in block.ops):
        for attribute in [attribute for attribute in operation.attrs if attribute.name.startswith("op_")]:
            operation.attrs.remove(attribute)
    path.write_bytes(program.SerializeToString())


if __name__ == "__main__":
    paddle.enable_static()
    for name in sys.argv[1:] or cases.FAMILIES:
        prefix = Path(__file__).parent / ("pir" if cases.IS_PIR else "legacy") / name
        values, answers = export(cases.FAMILIES[name], prefix)
        shrink(prefix)
        np.savez_compressed(
            prefix.with_suffix(".npz"),
            **values,
            **{f"{index:03} {case}": x for index, (case, x) in enumerate(answers.items())},
        )
