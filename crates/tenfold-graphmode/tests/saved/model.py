"""A small network, with a parameter of each kind that a checkpoint stores in its own way."""

import mindspore as ms
from mindspore import Parameter, Tensor, nn


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.SequentialCell(nn.Conv2d(1, 2, 2, has_bias=True), nn.BatchNorm2d(2), nn.PReLU(2))
        self.head = nn.Dense(8, 3)
        self.scale = Parameter(Tensor(1.0), name="temperature")
        self.shift = Parameter(Tensor([0, 0, 0], ms.float16))
        self.order = Parameter(Tensor([0, 1, 2], ms.int32), requires_grad=False)

    def construct(self, x: Tensor) -> Tensor:
        features = self.features(x.reshape(1, 1, 2, 2))
        scores = self.head(features.reshape(1, 8))[0]
        return (scores * self.scale + self.shift)[self.order]
