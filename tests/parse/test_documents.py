"""Files that are rewritten, caught half written, damaged, or continued in another file."""

import gzip
import struct

import pytest
from tensorboardX import SummaryWriter
from tensorboardX.proto.event_pb2 import Event

from monitor.core.events import CheckpointSaved, JobFinished
from monitor.parse import Reader
from tests.parse.files import FILES, LINE, event_file, framed, scalar, trainer_state
from tests.support.logs import PARSER_CONFIG, Reading, expected, read


def in_turn(*copies):
    """Read each (name, bytes) from its start, as the daemon does when a file is written anew."""
    reading = Reading(Reader(PARSER_CONFIG))
    for name, data in copies:
        reading.items += reading.reader.restart(name) + reading.reader.feed(name, data)
    return reading


@pytest.mark.parametrize("kind", ["trainer-state", "json-array", "json-columns", "csv"])
def test_a_rewritten_file_counts_no_step_twice(kind):
    half_written = FILES[kind](40)[:-200]
    reading = in_turn(*(("f", data) for data in (FILES[kind](20), half_written, FILES[kind](60))))
    assert reading.values == expected(LINE)
    assert reading.reader.attempts == 1


def test_each_checkpoint_continues_the_one_before():
    copies = [(f"checkpoint-{n}/trainer_state.json", trainer_state(n, 60)) for n in (20, 40, 60)]
    reading = in_turn(*copies)
    assert reading.values == expected(LINE)
    saved = [event.name for event in reading.events(CheckpointSaved)]
    assert saved == ["checkpoint-20", "checkpoint-40", "checkpoint-60"]
    assert [event.step for event in reading.events(JobFinished)] == [60]


def test_another_job_in_the_same_file_is_a_new_attempt():
    other = b'[{"step": 1, "loss": 9.5}, {"step": 2, "loss": 9.0}]'
    reading = in_turn(("f", FILES["json-array"](20)), ("f", other))
    assert (reading.reader.attempts, reading.values["loss"][-2:]) == (2, [9.5, 9.0])


def test_a_broken_entry_costs_only_itself():
    reading = read('[{"step": 1, "loss": NaN}, {"step": 2, "loss": ?}, {"step": 3, "loss": 1}]')
    assert reading.steps() == [1, 3]
    assert reading.reader.skipped == {"bad_json": 1}


def test_gzip_that_is_cut_short_gives_what_it_holds():
    reading = read(gzip.compress(FILES["text"](60))[:-30])
    assert 40 < reading.reader.records < 60
    assert reading.reader.skipped == {"bad_gzip": 1}


def test_the_file_of_a_real_summary_writer(tmp_path):
    with SummaryWriter(str(tmp_path)) as writer:
        for step in range(5):
            writer.add_scalar("train/loss", 4 - step, step)
            writer.add_text("sample", "loss: 77", step)
    reading = read(next(tmp_path.iterdir()).read_bytes())
    assert (reading.reader.format, reading.values["loss"]) == ("tensorboard", [4, 3, 2, 1, 0])


@pytest.mark.parametrize(
    "tensor",
    [
        {"dtype": 1, "float_val": [1.5]},
        {"dtype": 1, "tensor_content": struct.pack("<f", 1.5)},
        {"dtype": 2, "double_val": [1.5]},
        {"dtype": 19, "half_val": [0x3E00]},
    ],
)
def test_a_scalar_in_a_tensor(tensor):
    event = Event(step=1, summary={"value": [{"tag": "loss", "tensor": tensor}]})
    assert read(framed(event)).values == {"loss": [1.5]}


@pytest.mark.parametrize("damaged", [1, 20])  # A byte of the length, and one of the payload.
def test_a_damaged_record_fails_its_checksum_and_the_next_is_read(damaged):
    records = [bytearray(scalar("loss", step, step)) for step in (1, 2, 3)]
    records[1][damaged] ^= 0x10
    reading = read(b"".join(records))
    assert (reading.values["loss"], reading.reader.skipped) == ([1, 3], {"bad_checksum": 1})


def test_event_files_continue_one_another():
    reading = in_turn(("a", event_file(30)), ("b", event_file(60, 31)), ("c", event_file(60, 41)))
    assert (reading.reader.attempts, reading.reader.records) == (2, 80)
