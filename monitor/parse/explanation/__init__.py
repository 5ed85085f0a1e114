"""What was made of each kind of line, each stream and each key of a run, and how to overrule it."""

from monitor.parse.explanation.explainer import Explainer
from monitor.parse.explanation.result import RunExplanation

__all__ = ["Explainer", "RunExplanation"]
