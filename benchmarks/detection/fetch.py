"""Download the labelled logs from the public repositories that their labels name."""

import argparse
import gzip
import sys
from pathlib import Path
from urllib.parse import quote

import httpx

from benchmarks.detection.runs import Json, labels, place


def fetch(wanted: list[Json], folder: Path, server: str) -> list[str]:
    """Gives what went wrong. A log that is already there is not asked for again."""
    faults = []
    with httpx.Client(base_url=server, follow_redirects=True, timeout=60) as client:
        for label in wanted:
            source, path = label.get("source", {}), place(folder, label)
            if not source.get("repo") or path.exists():
                continue
            try:
                reply = client.get(quote(f"{source['repo']}/{source['commit']}/{source['path']}"))
                reply.raise_for_status()
            except httpx.HTTPError as error:
                faults.append(f"{label['id']}: {str(error).splitlines()[0]}")
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(reply.content))
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="if named after a set, it gets only that set")
    parser.add_argument("--server", default="https://raw.githubusercontent.com")
    args = parser.parse_args()
    wanted = labels(args.folder.name) or labels()
    sys.exit("\n".join(fetch(wanted, args.folder, args.server)) or 0)


if __name__ == "__main__":
    main()
