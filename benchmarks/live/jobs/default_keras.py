"""Keras's `fit` on its default settings, for three epochs."""

import keras
import numpy as np
from common import Throttle

throttle = Throttle(0.05)
inputs = np.random.default_rng(0).normal(size=(3200, 8)).astype("float32")
model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
model.compile("adam", "mse")
paced = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: throttle.wait())
model.fit(inputs, inputs.sum(1), epochs=3, callbacks=[paced])
