"""What `scan --json`, the routes and the metrics say of the same logs."""

import json
import re

from prometheus_client.parser import text_string_to_metric_families

from tests.release import logs
from tests.release.compare import changed, lost
from tests.support.receivers import Webhook

#: Fields that are facts of the log. Where a detector fires, and its words, may improve.
FACTS = {
    *("version", "run", "path", "paths", "labels", "format", "status", "attempts", "records"),
    *("last_step", "total_steps", "overflows", "skipped_input", "lag_bytes", "dormant"),
    *("key", "count", "first", "last", "kind", "rule", "signal", "severity", "state"),
    *("end_reason", "checkpoint", "attempt", "incident_counts"),
}
#: Metrics whose values depend on the moment, the model or the set of detectors.
VARYING = ("process_", "forecast", "timestamp", "armed", "build_info", "notifications", "outbox")
ROUTES = [
    *("/", "/healthz", "/readyz", "/metrics", "/run?name=collapsed/train", "/run?name=none"),
    *("/api/v1/runs", "/api/v1/runs?name=collapsed/train", "/api/v1/runs?name=none"),
]


def by_name(report):
    """With runs by their name, and without notes, which come and go with the detectors."""
    runs = {run["run"]: run for run in report["runs"]}
    for run in runs.values():
        run["incidents"] = [each for each in run["incidents"] if each["severity"] != "info"]
    return report | {"runs": runs}


def scanned(build, folder):
    logs.write_assorted(folder)
    (folder / "logs/notes.txt").write_text("Nothing about training.\n")
    done = build.runvitals("scan", "logs", "missing.log", "--json", "--series", cwd=folder)
    return by_name(json.loads(done.stdout))


def test_the_json_of_scan(both):
    released, today = both(scanned)
    assert len(released["runs"]) == 4
    assert lost(released, today) == []
    assert changed(released, today, only=FACTS | {"points"}) == []


def metrics(text):
    """Each series with its type and label names, and with its value if that is a fact."""
    found = {}
    for family in text_string_to_metric_families(text):
        for name, labels, value, *_ in family.samples:
            steady = not any(word in name for word in VARYING) and "info" not in labels.values()
            series = (family.type, name, *sorted(labels.items() if steady else labels))
            found[series] = str(value) if steady else "present"
    return found


def served(build, folder):
    records = logs.write_assorted(folder)
    token = {"authorization": "Bearer a-token"}
    variables = {"RUNVITALS_TOKEN": "a-token", "RUNVITALS_LABELS": "team=rl,job=j"}
    with (
        Webhook() as hook,
        build.watch(folder, "logs", "--webhook", hook.url, **variables) as daemon,
    ):

        def get(route):
            return daemon.get(route, headers=token)

        def settled():
            runs, text = get("/api/v1/runs").json()["runs"], get("/metrics").text
            read = {run["run"]: run["records"] for run in runs if not run["dormant"]} == records
            return (
                read and hook.accepted and any(run["status"] == "crashed" for run in runs) and text
            )

        daemon.start().wait(settled)
        for name in records:  # Asking for a run renews its forecasts.
            get(f"/api/v1/runs?name={name}")
        routes = {
            route: {
                "status": get(route).status_code,
                "type": get(route).headers["content-type"].partition(";")[0],
                "with a password": daemon.get(route, auth=("any", "a-token")).status_code,
                "without the token": daemon.get(route).status_code,
            }
            for route in ROUTES
        }
        api = {
            "all": by_name(get("/api/v1/runs").json()),
            "one": by_name(get("/api/v1/runs?name=collapsed/train").json()),
        }
        return routes, api, metrics(get("/metrics").text)


def test_routes_their_json_and_the_metrics(both, release):
    (routes, api, series), (routes_today, api_today, series_today) = both(served)
    assert changed(routes, routes_today) == []
    assert lost(api, api_today) == []
    assert changed(api, api_today, only=FACTS) == []
    assert changed(series, series_today) == []

    # The logs bring out every metric that the release's manual lists.
    manual = (release.source / "docs/metrics.md").read_text()
    listed = set(re.findall(r"^\| `(runvitals_\w+)`", manual, re.MULTILINE))
    assert listed
    assert listed - {name for _, name, *_ in series} == set()
