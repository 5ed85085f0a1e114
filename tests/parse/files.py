"""The same made-up run in each kind of file."""

import gzip
import json
import struct

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from tests.support.logs import STEPS, values_at, write
from tests.support.trackers import history, run_record, wandb_file

LINE = "step $step | loss $loss | reward $reward"


def entries(steps=STEPS, first=1):
    keys = ("step", "loss", "reward")
    return [{key: values_at(step)[key] for key in keys} for step in range(first, steps + 1)]


def trainer_state(steps=STEPS, total=1000):
    state = {"best_metric": None, "global_step": steps, "log_history": entries(steps)}
    return json.dumps(state | {"max_steps": total}, indent=2).encode()


def pasted(document):
    """As a browser copies a file from a code host: each line in the cell of a table."""
    return b"".join(b"| " + line + b" |\n" for line in document.splitlines())


def pieces_of(line):
    return [line[:9], line[9:20], line[20:]]


def cri(log):
    """Each line split in three, with a line of the other stream between the pieces."""
    stamp, out = "2026-03-04T05:06:07.123456789Z", []
    for line in log.decode().splitlines():
        first, second, last = pieces_of(line)
        out += [f"stdout P {first}", "stderr F a warning", f"stdout P {second}", f"stdout F {last}"]
    return "".join(f"{stamp} {line}\n" for line in out).encode()


def docker(log):
    parts = [piece for line in log.decode().splitlines(True) for piece in pieces_of(line)]
    rows = ({"log": part, "stream": "stdout", "time": "2026-03-04T05:06:07Z"} for part in parts)
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


def framed(event):
    """A record of an event file, with the checksums of TensorBoard's own writer."""
    payload = event.SerializeToString()
    length = struct.pack("<Q", len(payload))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, payload))


def scalar(tag, step, value):
    event = Event(wall_time=1.7e9 + 7 * step, step=step)
    event.summary.value.add(tag=tag, simple_value=value)
    return framed(event)


def event_file(steps=STEPS, first=1):
    records = [framed(Event(wall_time=1.7e9, file_version="brain.Event:2"))]
    for entry in entries(steps, first):
        records += [scalar(f"train/{key}", entry["step"], entry[key]) for key in ("loss", "reward")]
        records.append(scalar("eval/loss", entry["step"], 99))
    return b"".join(records)


def _text(steps):
    return write(LINE, steps=steps)


def _columns(steps):
    return {key: [entry[key] for entry in entries(steps)] for key in ("loss", "reward")}


def _long_table(steps):
    return write("$step,loss,$loss\n$step,reward,$reward", "step,tag,value\n", steps=steps)


#: Each makes a file of so many steps.
FILES = {
    "text": _text,
    "crlf": lambda steps: _text(steps).replace(b"\n", b"\r\n"),
    "returns": lambda steps: _text(steps).replace(b"\n", b"\r"),
    "no-last-newline": lambda steps: _text(steps)[:-1],
    "bom": lambda steps: _text(steps).decode().encode("utf-8-sig"),
    "utf-16": lambda steps: _text(steps).decode().encode("utf-16"),
    "utf-16-be": lambda steps: f"\ufeff{_text(steps).decode()}".encode("utf-16-be"),
    "invalid-utf-8": lambda steps: _text(steps).replace(b"\n", b" \xff\xfe\n"),
    "nul-padded": lambda steps: bytes(5000) + _text(steps),
    "gzip": lambda steps: gzip.compress(_text(steps)),
    "gzip-members": lambda steps: b"".join(map(gzip.compress, _text(steps).splitlines(True))),
    "cri": lambda steps: cri(_text(steps)),
    "docker": lambda steps: docker(_text(steps)),
    "json-lines": lambda steps: "".join(json.dumps(e) + "\n" for e in entries(steps)).encode(),
    "json-array": lambda steps: json.dumps(entries(steps)).encode(),
    "json-array-pasted": lambda steps: pasted(json.dumps(entries(steps), indent=1).encode()),
    "json-columns": lambda steps: json.dumps(_columns(steps)).encode(),
    "trainer-state": trainer_state,
    "trainer-state-pasted": lambda steps: pasted(trainer_state(steps)),
    "trainer-state-fenced": lambda steps: b"```json\n" + trainer_state(steps) + b"\n```\n",
    "trainer-state-gzip": lambda steps: gzip.compress(trainer_state(steps)),
    "csv": lambda steps: write("$step,$loss,$reward", "step,loss,reward\n", steps=steps),
    "csv-units": lambda steps: write(
        "$step,$loss,$reward", "step,loss,reward\n-,nats,-\n", "", steps
    ),
    "hard-spaces": lambda steps: _text(steps).replace(b" ", "\xa0".encode()),
    "csv-long": _long_table,
    "tensorboard": event_file,
    "wandb": lambda steps: wandb_file(run_record(), *map(history, entries(steps))),
}
