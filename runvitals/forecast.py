"""A small neural forecaster of training curves."""

from monitor.forecast import Forecaster

__all__ = ["Forecaster"]
