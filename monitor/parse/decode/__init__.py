"""From a file's raw bytes to whole lines of UTF-8."""
