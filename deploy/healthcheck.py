"""The container's health check: asks the daemon's /healthz, on the port of RUNVITALS_LISTEN."""

import os
import sys
from http.client import HTTPConnection

listen = os.environ["RUNVITALS_LISTEN"]
if listen != "off":
    connection = HTTPConnection(listen.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]"))
    try:
        connection.request("GET", "/healthz")
        sys.exit(connection.getresponse().status != 200)
    except OSError as error:
        sys.exit(f"{listen}: {error}")
