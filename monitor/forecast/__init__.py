"""A small neural forecaster of training curves. Only `network` and `training` import torch."""

from monitor.forecast.forecaster import Forecaster

__all__ = ["Forecaster"]
