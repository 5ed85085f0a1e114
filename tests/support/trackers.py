"""Small stores of W&B and MLflow, written without the time that their clients take to start."""

import json
import sqlite3
import struct
import time
import zlib
from contextlib import closing

BLOCK = 1 << 15
STATUSES = {"RUNNING": 1, "FINISHED": 3, "FAILED": 4, "KILLED": 5}


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def field(number, value):
    """A protobuf field: a whole number, text or a message."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def run_record(name="calm-sea-7", id_="abc123", group=""):
    return field(17, field(1, id_) + field(6, group) + field(8, name))


def history(row):
    items = (field(1, field(2, key) + field(16, json.dumps(value))) for key, value in row.items())
    return field(2, b"".join(items))


def exit_record(code):
    return field(18, field(1, code))


def printed(text, stdout=False):
    return field(13, field(1, int(stdout)) + field(3, text))


def wandb_file(*records):
    data = bytearray(b":W&B\xe1\xbe\0")
    for rest in records:
        first = True
        while first or rest:
            if (room := -len(data) % BLOCK) < 7:
                data += bytes(room)
                room = BLOCK
            part, rest = rest[: room - 7], rest[room - 7 :]
            typed = bytes([(2 if rest else 1) if first else (3 if rest else 4)]) + part
            data += struct.pack("<IH", zlib.crc32(typed), len(part)) + typed
            first = False
    return bytes(data)


class FileStore:
    def __init__(self, folder):
        self.path = folder / "mlruns"
        self._experiment, self._names = self.path / "1", {}
        self._experiment.mkdir(parents=True)
        (self._experiment / "meta.yaml").write_text("artifact_location: x\nname: sweep\n")

    def start(self, name):
        run = f"{len(self._names) + 1:08x}" * 4
        self._names[run] = name
        for path in ("params/lr", "tags/mlflow.user", "artifacts/notes.txt"):
            self.append(run, path, "step 1 loss 0.5\n")
        self.end(run, "RUNNING")
        return run

    def append(self, run, name, text):
        path = self._experiment / run / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(text)

    def log(self, run, rows):
        """Each row is a key, a step and a value."""
        for key, step, value in rows:
            self.append(run, f"metrics/{key}", f"{_milliseconds(step)} {value} {step}\n")

    def end(self, run, status):
        meta = f"run_id: {run}\nrun_name: {self._names[run]}\nstatus: {STATUSES[status]}\n"
        (self._experiment / run / "meta.yaml").write_text(meta)


class DatabaseStore:
    def __init__(self, folder):
        self.path, self._runs = folder / "mlflow.db", 0
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript("""
                CREATE TABLE experiments (experiment_id, name);
                CREATE TABLE runs
                    (run_uuid, name, status, end_time, lifecycle_stage, experiment_id);
                CREATE TABLE tags (key, value, run_uuid);
                CREATE TABLE metrics (key, value, timestamp, run_uuid, step, is_nan);
                CREATE INDEX by_run ON metrics (run_uuid);
                INSERT INTO experiments VALUES (1, 'sweep');
            """)

    def execute(self, sql, *rows):
        """It fails at once if a reader holds a lock."""
        with closing(sqlite3.connect(self.path, timeout=0)) as database, database:
            database.executemany(sql, rows) if rows else database.execute(sql)

    def start(self, name):
        self._runs += 1
        run = f"{self._runs:08x}" * 4
        self.execute("INSERT INTO runs VALUES (?, ?, 'RUNNING', NULL, 'active', 1)", (run, name))
        return run

    def log(self, run, rows):
        stored = [
            (key, value if value == value else 0, _milliseconds(step), run, step, value != value)
            for key, step, value in rows
        ]
        self.execute("INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?)", *stored)

    def end(self, run, status):
        sql = "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?"
        self.execute(sql, (status, int(time.time() * 1000), run))


def _milliseconds(step):
    return 1_700_000_000_000 + 1000 * step
