"""What `scan` and the forecaster raise for bad input."""

from monitor.errors import UserError

__all__ = ["UserError"]
