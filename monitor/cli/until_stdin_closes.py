"""The `runvitals` command, told to stop when its standard input closes.

The demo starts its daemon this way, so that not even `kill -9` of the demo leaves one behind.
"""

import os
import signal
import threading

from monitor.cli import main


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
