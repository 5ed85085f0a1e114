"""The steps that bring the state of any earlier release to the present form."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any


def _to_version_10(db: sqlite3.Connection) -> None:
    """Rows take the names of their fields, and a false alarm keeps its incident.

    It is not done in SQL, whose JSON has no NaN.
    """

    def take(table: str) -> dict[Any, Any]:
        db.execute(f"CREATE TABLE IF NOT EXISTS outbox_{table} (id, data)")
        rows = db.execute(f"SELECT * FROM outbox_{table}").fetchall()
        db.execute(f"DROP TABLE outbox_{table}")
        return {key: json.loads(text) for key, text in rows}

    db.execute(
        "CREATE TABLE IF NOT EXISTS runs "
        "(name TEXT PRIMARY KEY, record TEXT NOT NULL, snapshot BLOB)"
    )
    runs = {name: json.loads(text) for name, text in db.execute("SELECT name, record FROM runs")}
    messages, groups, history = take("messages"), take("cases"), take("history")
    for run in runs.values():
        run["is_placeholder"], run["backfill"] = run.pop("stand_in"), run.pop("gate")
        run["backfill"].pop("aliases", None)
        run.pop("finished_attempt", None)
    for notice in (each for message in messages.values() for each in message["notices"]):
        notice["group_id"] = notice.pop("event")
    # Whether a crash was certain was not stored. One that was answered must not become news.
    answered = {k: e["incident"] for k, e in history.items() if e["incident"]["acknowledged"]}
    for incident in answered.values():
        incident["certain"] = incident["kind"] == "crash" and not incident["end_reason"]
    for group in groups.values():
        group["sent"] = group.pop("told")
        members = answered.keys() & group["active"]
        for sent in group["sent"].values():
            sent["answered"] = list({group["id"], *members}) if members else []
    alarms = take("false_alarms")
    lapsed = {key for key, alarm in alarms.items() if alarm.pop("lapsed_at")}
    alarms = {key: alarms[key] for key in (alarms.keys() & history) - lapsed}
    for key, alarm in alarms.items():
        alarm["incident"] = incident = history[key]["incident"] | {"acknowledged": False}
        sent = runs[alarm["run"]]["backfill"]["sent"] if alarm["run"] in runs else {}
        if sent.get(alarm["key"]) in {key, *lapsed}:
            incident.update(end_reason=None, ended_at=None, certain=incident["kind"] == "crash")
        elif sent.get(alarm["key"]) not in alarms:  # It hid a later one, which is judged anew.
            sent.pop(alarm["key"], None)
    for name, run in runs.items():
        db.execute("UPDATE runs SET record = ? WHERE name = ?", (json.dumps(run), name))
    for table, rows in {
        "messages": messages,
        "groups": groups,
        "history": history,
        "false_alarms": alarms,
        "ended": {key: row["run"] for key, row in take("ended").items()},
        "mutes": {key: row["mute"] for key, row in take("mutes").items()},
    }.items():
        db.execute(f"CREATE TABLE outbox_{table} (id PRIMARY KEY, data TEXT NOT NULL)")
        texts = ((key, json.dumps(row)) for key, row in rows.items())
        db.executemany(f"INSERT INTO outbox_{table} VALUES (?, ?)", texts)


def _to_version_11(db: sqlite3.Connection) -> None:
    """Times are those of the steady clock, which begins as the wall clock.

    A run's aliases follow from its paths, and one with no snapshot is always read again.
    """
    db.execute("CREATE TABLE IF NOT EXISTS clock AS SELECT 0 AS lead, 0.0 AS at")
    for name, text in db.execute("SELECT name, record FROM runs").fetchall():
        run = {k: v for k, v in json.loads(text).items() if k not in ("aliases", "rereading")}
        run["was_training"] = run.get("working_since") is not None
        run["finish"] = {
            "working_since": run.pop("working_since", None),
            "seen_from_start": run.pop("seen_from_start", False),
            "told": run.pop("finish_told", False),
        }
        db.execute("UPDATE runs SET record = ? WHERE name = ?", (json.dumps(run), name))


#: By the version that each takes any earlier state to; an empty file has version 0. The version
#: also covers the JSON of a stored run and of the outbox's rows: any change to those needs a step
#: here, even one that does nothing, so that an older release refuses the state.
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], object]] = {
    10: _to_version_10,
    11: _to_version_11,
    12: lambda db: None,  # A run has `was_training`, and an invocation the options of `run`.
}
