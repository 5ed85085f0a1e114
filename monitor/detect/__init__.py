"""Judging a run: from samples and events to incidents."""

from monitor.detect.evaluator import RuleEvaluator
from monitor.detect.rules import Rules

__all__ = ["RuleEvaluator", "Rules"]
