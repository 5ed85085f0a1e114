"""From the bytes of a run's files to samples and events."""

from monitor.parse.reader import Reader
from monitor.parse.vocabulary import Vocabulary

__all__ = ["Reader", "Vocabulary"]
