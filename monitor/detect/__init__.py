"""Judging a run: from samples and events to incidents."""

from monitor.detect.judge import Judge
from monitor.detect.rules import Rules

__all__ = ["Judge", "Rules"]
