"""From the bytes of a run's files to samples and events."""

from monitor.parse.config import ParserConfig
from monitor.parse.formats.scalars import Rows
from monitor.parse.reader import Reader

__all__ = ["ParserConfig", "Reader", "Rows"]
