"""Threads that an exit does not wait for: any call may hang on a file system."""

import threading
from collections.abc import Callable


def in_thread(call: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=call, args=arguments, daemon=True)
    thread.start()
    return thread
