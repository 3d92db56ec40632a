"""Writes `weights.ckpt` and `output.npy` for `model.py`. Run it in this folder, with MindSpore 2.10."""

import mindspore as ms
import numpy as np
from model import Net

ms.set_context(mode=ms.GRAPH_MODE)
net = Net().set_train(False)
random = np.random.default_rng(0)
for parameter in net.get_parameters():
    # No value stays at its default, so a statistic that is not loaded would show.
    values = [2, 0, 1] if parameter.name == "order" else random.uniform(0.2, 2.0, parameter.shape)
    parameter.set_data(ms.Tensor(np.array(values), parameter.dtype))
ms.save_checkpoint(net, "weights.ckpt", append_dict={"epoch_num": 3, "note": "best"}, crc_check=True)
np.save("output.npy", net(ms.Tensor([1.0, -2.0, 0.5, -3.0])).asnumpy())
