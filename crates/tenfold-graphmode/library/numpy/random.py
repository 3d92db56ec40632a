# `numpy.random`. Only the shapes matter: a run that needs these numbers is refused.

import mindspore.ops as ops
from numpy import array, float64


def seed(seed=None):
    pass


def randn(*shape):
    return array(ops.randn(shape), float64)


def normal(loc=0.0, scale=1.0, size=()):
    return array(ops.randn(size), float64) * scale + loc


def uniform(low=0.0, high=1.0, size=()):
    return array(ops.rand(size), float64) * (high - low) + low


def rand(*shape):
    return uniform(size=shape)


def random(size=()):
    return uniform(size=size)


def standard_normal(size=()):
    return normal(size=size)


def randint(low, high=None, size=(), dtype=int):
    return array(uniform(*((0, low) if high is None else (low, high)), size), dtype)
