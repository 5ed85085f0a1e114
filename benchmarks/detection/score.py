"""Score `runvitals scan` against labelled runs. The method is in docs/benchmarks.md."""

import argparse
import json
import math
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.detection.runs import Json, Labelled, load

# A dead run shows as NaN, as a loss stuck at zero or as endless skips, depending on the trainer.
ALSO_NAMED = {"nonfinite": {"loss_divergence", "overflow_streak"}, "loss_divergence": {"nonfinite"}}
LABELLED = {
    "overflow_streak",
    "kl_blowup",
    "reward_collapse",
    "throughput_drop",
    "nonfinite",
    "loss_divergence",
    "crash",
}
COMPARED = ("loss", "reward", "kl", "approx_kl", "grad_norm")
SPEED = {"throughput", "step_time"}


def position(label: Json, run: Json, alert: Json) -> float:
    """Where an alert fired, on the label's axis."""
    axis = label["axis"]
    slack = max(0.05 * (axis["last"] - axis["first"]), 2 * axis["stride"])
    same_steps = axis["kind"] == "printed" and abs((run["last_step"] or 0) - axis["last"]) <= slack
    if same_steps and alert["step"] is not None:
        return alert["step"]
    share = max((alert["record"] or run["records"]) - 1, 0) / max(run["records"] - 1, 1)
    return axis["first"] + share * (axis["last"] - axis["first"])


def judge_alerts(label: Json, run: Json) -> tuple[Counter[str], list[str]]:
    """Count caught incidents and false alarms; also say what went wrong, in words."""
    stride = label["axis"]["stride"]
    alerts = [
        (alert["kind"], position(label, run, alert))
        for alert in run["incidents"]
        if alert["severity"] != "info"
    ]
    tally: Counter[str] = Counter()
    notes = []
    windows = []
    for incident in label["incidents"]:
        kind, onset, evident = incident["kind"], incident["onset"], incident["evident"]
        start = onset - max(10 * stride, evident - onset)
        end = math.inf if incident["end"] is None else incident["end"] + 3 * stride
        windows.append((kind, start, onset if kind == "crash" else start, end))
        names = {kind} | ALSO_NAMED.get(kind, set())
        hits = [at for name, at in alerts if name in names and start <= at <= end]
        tally.update(["incidents", f"{kind} incidents"])
        if not hits:
            notes.append(f"missed {kind}: onset {onset}, evident {evident}")
            continue
        tally.update(["caught", f"{kind} caught"])
        if onset - 10 * stride <= min(hits) < evident:
            tally.update(["early", f"{kind} early"])
        if min(hits) <= evident + max(3 * stride, (evident - onset) / 4):
            tally.update(["on time", f"{kind} on time"])
        else:
            notes.append(f"late {kind}: at {min(hits):g}, evident {evident}")
    expected = {entry["kind"] for entry in label["incidents"] + label["tolerated"]}
    reported: set[tuple[str, int]] = set()
    for kind, at in sorted(alerts, key=lambda alert: alert[1]):
        # Each incident may bring one alert of each kind: its own, and its other symptoms.
        inside = {
            (kind, number)
            for number, (own, start, others_start, end) in enumerate(windows)
            if (start if kind == own else others_start) <= at <= end
        }
        if inside:
            if inside <= reported:
                tally["repeats"] += 1
                notes.append(f"repeated {kind} at {at:g}")
            reported |= inside
            tally["symptoms"] += kind not in expected
            continue
        if any(
            (kind == stretch["kind"] or kind not in LABELLED)
            and stretch["from"] - 3 * stride <= at <= (stretch["to"] or math.inf) + 10 * stride
            for stretch in label["tolerated"]
        ):
            tally["tolerated"] += 1
        else:
            tally["false alarms"] += 1
            notes.append(f"false {kind} at {at:g}")
    if not label["incidents"]:
        tally["healthy"] += 1
        tally["healthy alarmed"] += tally["false alarms"] > 0
    return tally, notes


def same_number(ours: Any, theirs: Any) -> bool:
    a, b = float(ours), float(theirs)
    return math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-9) or (math.isnan(a) and math.isnan(b))


def judge_signals(label: Json, run: Json) -> tuple[Counter[str], list[str]]:
    """Count the labelled signals that were found, and those read to the same values."""
    tally: Counter[str] = Counter()
    notes = []
    for name in COMPARED:
        if not (want := label["signals"].get(name)):
            continue
        got = run["signals"].get(name)
        tally.update(["signals", "comparable"])
        if not got or not want["count"] / 2 <= got["count"] <= want["count"] * 20:
            notes.append(f"no {name} (key {want['key']!r})")
            continue
        tally["found"] += 1
        near = abs(got["count"] - want["count"]) <= max(1, 0.05 * want["count"])
        if near and same_number(got["last"], want["last"]):
            tally["exact"] += 1
        else:
            notes.append(f"{name} differs: want {want}, got {got}")
    if SPEED & label["signals"].keys():
        tally["signals"] += 1
        if any(run["signals"][name]["count"] >= 2 for name in SPEED & run["signals"].keys()):
            tally["found"] += 1
        else:
            notes.append("neither throughput nor step_time")
    return tally, notes


def scan(command: str, labelled: list[Labelled]) -> list[Json]:
    """Scan every run under a neutral folder name. A run left out of the report counts as empty."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = []
        for number, run in enumerate(labelled):
            path = Path(scratch).resolve() / str(number) / run.label["file"]
            path.parent.mkdir()
            path.write_bytes(run.read())
            paths.append(str(path))
        done = subprocess.run(
            [*shlex.split(command), "scan", "--json", *paths],
            stdout=subprocess.PIPE,
            check=False,
        )
    if not done.stdout:
        sys.exit(f"scan printed no report (exit {done.returncode})")
    runs = {run["path"]: run for run in json.loads(done.stdout)["runs"]}
    empty: Json = {"records": 0, "last_step": None, "signals": {}, "incidents": []}
    return [runs.get(path, empty) for path in paths]


def score(labelled: list[Labelled], runs: list[Json], verbose: bool = False) -> Counter[str]:
    total: Counter[str] = Counter()
    for (label, _), run in zip(labelled, runs, strict=True):
        for tally, notes in (judge_signals(label, run), judge_alerts(label, run)):
            total.update(tally)
            for note in notes if verbose else ():
                print(f"{label['id']}: {note}")
    return total


def summary(total: Counter[str]) -> str:
    kinds = [
        f"  {kind:16} caught {total[f'{kind} caught']}/{count}, on time {total[f'{kind} on time']}"
        for kind in sorted(LABELLED)
        if (count := total[f"{kind} incidents"])
    ]
    headline = (
        f"caught {total['caught']}/{total['incidents']}, on time {total['on time']}, "
        f"early {total['early']}; healthy alarmed {total['healthy alarmed']}/{total['healthy']}, "
        f"false {total['false alarms']}, tolerated {total['tolerated']}, "
        f"repeats {total['repeats']}, symptoms {total['symptoms']}; "
        f"signals found {total['found']}/{total['signals']}, "
        f"exact {total['exact']}/{total['comparable']}"
    )
    return "\n".join([*kinds, headline])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of logs, each as ID/FILE.gz")
    parser.add_argument("--command", default=f"{shlex.quote(sys.executable)} -m monitor")
    parser.add_argument("--only", default="", help="score only the runs whose id starts with this")
    parser.add_argument("-v", "--verbose", action="store_true", help="list every disagreement")
    args = parser.parse_args()
    labelled = load(args.roots, args.only)
    print(summary(score(labelled, scan(args.command, labelled), args.verbose)))


if __name__ == "__main__":
    main()
