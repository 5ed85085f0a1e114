"""Each kind of log yields its signals, all of their values, and nothing else."""

import gzip

import pytest

from monitor.core.signals import SIGNALS
from monitor.parse import ParserConfig
from tests.parse.files import FILES, LINE, cri
from tests.parse.samples import GENERIC, NAMED, TABLES
from tests.support.logs import STEPS, expected, read, write


def check(reading, template):
    signals = (name for name in reading.values if name in SIGNALS)
    found = {s: reading.values[s] for s in signals if not reading.traits[s].derived}
    wanted = expected(template)
    assert found.keys() == wanted.keys()
    for signal, values in wanted.items():
        # It takes a few values to tell a duration from a clock.
        late = len(values) - len(found[signal]) if signal == "step_time" else 0
        assert late <= 3
        assert found[signal] == pytest.approx(values[late:])
    reader = reading.reader
    assert (reader.records, reader.attempts, reader.step, reader.skipped) == (STEPS, 1, STEPS, {})


@pytest.mark.parametrize("name", NAMED)
def test_a_known_trainer_is_named_and_read(name):
    reading = read(write(NAMED[name]))
    check(reading, NAMED[name])
    assert reading.reader.format == name.partition("/")[0]


@pytest.mark.parametrize("name", GENERIC)
def test_the_generic_reader_needs_no_trainer(name):
    alone = ParserConfig.load(named_trainers=False)
    check(read(write(GENERIC[name]), config=alone), GENERIC[name])
    check(read(write(GENERIC[name])), GENERIC[name])


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_under_its_header(name):
    header, row = TABLES[name]
    check(read(write(row, header)), row)


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_known_by_its_content(kind):
    reading = read(FILES[kind](STEPS))
    for signal, values in expected(LINE).items():
        assert reading.values[signal] == pytest.approx(values, abs=1e-6)
    assert (reading.reader.step, reading.reader.records) == (STEPS, STEPS)
    assert reading.reader.skipped == {}


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("1,234,567.5", 1234567.5),
        ("-1.5E-03", -0.0015),
        ("+2", 2),
        (".5", 0.5),
        ("5.", 5),
        ("'0.25'", 0.25),
        ("np.float64(-0.5)", -0.5),
        ("tensor([0.75], device='cuda:1')", 0.75),
        ("tensor(2., dtype=torch.float16)", 2),
        ("Array(0.125, dtype=float32)", 0.125),
        ("\u22120.5", -0.5),
        ("1.5K", 1500),
        ("inf", float("inf")),
        ("-Infinity", float("-inf")),
        ("NaN", float("nan")),
        ("np.float32(nan)", float("nan")),
    ],
)
def test_a_number_is_read_however_it_is_printed(printed, value):
    reading = read(f"step: 1, reward: {printed}, lr: 0.1\n")
    assert reading.values["reward"] == pytest.approx([value], nan_ok=True)


def test_late_and_sparse_columns():
    rows = "step,loss,reward\n1,3.0,\n2,2.5,\n3,,0.5\n4,2.0,0.75\n"
    reading = read(rows)
    assert reading.values == {"loss": [3.0, 2.5, 2.0], "reward": [0.5, 0.75]}
    assert reading.steps("reward") == [3, 4]


def test_a_cell_that_is_not_read_is_counted():
    reading = read("step,loss,run\n1,3.0,a1\n2,(2.5),a1\n")
    assert (reading.values["loss"], reading.reader.skipped) == ([3.0], {"bad_number": 1})


def test_a_header_that_gains_a_column_half_way():
    reading = read("step,loss\n1,3.0\n2,2.5\nstep,kl,loss\n3,0.5,2.0\n")
    assert reading.values == {"loss": [3.0, 2.5, 2.0], "kl": [0.5]}


def test_a_sample_is_given_when_its_line_ends():
    reader = read().reader
    assert reader.feed("log", b"step 1 loss 2.5") == []
    assert reader.feed("log", b"5\n")[-1].values == {"loss": 2.55}


def test_a_gzip_file_that_is_cut_short_is_counted_once():
    reader = read(gzip.compress(write(LINE))[:-20]).reader
    reader.close_all()
    assert reader.skipped == {"bad_gzip": 1}


def test_a_containers_log_that_goes_on_long_after_its_last_step_is_told_of():
    log = write(LINE, tail="something else of the job's\n" * 200)
    assert read(cri(log)).reader.skipped == read(log).reader.skipped == {"no_step": 1}
