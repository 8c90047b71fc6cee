"""Builds the op on first use."""

import os

import tensorflow as tf

from loadstone.tensorflow import load_op

ops = load_op("softsign_tensorflow", ["op.cc"] + ["../kernel.cu"] * bool(os.environ.get("WITH_CUDA")))
softsign = ops.example_softsign


@tf.RegisterGradient("ExampleSoftsign")
def _gradient(op, above):
    return ops.example_softsign_grad(op.inputs[0], above)
