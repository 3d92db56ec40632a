# `mindspore.mint.nn`: layers with PyTorch's signatures and names of parameters.

import mindspore.ops as ops
import mindspore.mint.nn.functional as functional
from mindspore import float32
from mindspore.nn import (
    Cell,
    Dense,
    Dropout2d as Dropout,
    Flatten,
    HSigmoid as Hardsigmoid,
    HSwish as Hardswish,
    Identity,
    L1Loss,
    Mish,
    MSELoss,
    ReLU,
    ReLU6,
    Sigmoid,
    SiLU,
    Tanh,
    _Function,
    _parameter,
)


class AdaptiveAvgPool2d(_Function):
    def __init__(self, output_size):
        super().__init__(ops.adaptive_avg_pool2d, output_size=output_size)


class GELU(_Function):
    def __init__(self, approximate="none"):
        super().__init__(ops.gelu, approximate=approximate)


class Softmax(_Function):
    def __init__(self, dim=-1):
        super().__init__(ops.softmax, dim=dim)


class LogSoftmax(_Function):
    def __init__(self, dim):
        super().__init__(ops.log_softmax, dim=dim)


class Linear(Dense):
    def __init__(self, in_features, out_features, bias=True, weight_init=None, bias_init=None, dtype=None):
        super().__init__(in_features, out_features, weight_init, bias_init, bias, dtype=dtype or float32)
        self.in_features, self.out_features = in_features, out_features

    def construct(self, input):
        return ops.dense(input, self.weight, self.bias)


class Embedding(Cell):
    _internals = ("max_norm",)

    def __init__(self, num_embeddings, embedding_dim, padding_idx=None, *, dtype=None):
        super().__init__()
        self.weight = _parameter(None, (num_embeddings, embedding_dim), dtype or float32)

    def construct(self, input):
        self._check_internals()
        return ops.embedding(input, self.weight)


class Conv2d(Cell):
    _internals = ("conv2d", "padding_mode")

    def __init__(self, in_channels, out_channels, kernel_size, stride=1, padding=0, dilation=1, groups=1, bias=True):
        super().__init__()
        self.stride, self.padding, self.dilation, self.groups = stride, padding, dilation, groups
        self.weight = _parameter(None, (out_channels, in_channels // groups) + ops._spatial(kernel_size, 2))
        self.bias = _parameter(None, out_channels) if bias else None

    def construct(self, input):
        self._check_internals()
        return functional.conv2d(input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)


class _Norm(Cell):
    def __init__(self, shape, eps, has_weight, has_bias):
        super().__init__()
        self.eps = eps
        self.weight = _parameter("ones", shape) if has_weight else None
        self.bias = _parameter("zeros", shape) if has_weight and has_bias else None


class LayerNorm(_Norm):
    def __init__(self, normalized_shape, eps=1e-5, elementwise_affine=True, bias=True):
        super().__init__(normalized_shape, eps, elementwise_affine, bias)
        self.normalized_shape = normalized_shape

    def construct(self, input):
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(_Norm):
    def __init__(self, num_groups, num_channels, eps=1e-5, affine=True):
        super().__init__(num_channels, eps, affine, True)
        self.num_groups = num_groups

    def construct(self, input):
        return ops.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)
