"""`runvitals scan --explain`: its reasons, and that its lines of config work when pasted."""

import itertools
import json
import os
import subprocess

import pytest
from tensorboardX.proto.event_pb2 import Event

from monitor.core import snapshot
from monitor.parse import ParserConfig, Reader
from monitor.parse.explanation import Explainer
from monitor.scanner import scan_paths
from tests.parse.files import event_file, framed


def log(line, count=40):
    return "".join(f"{line(n)}\n" for n in range(1, count + 1)).encode()


MIXED = log(
    lambda n: (
        f"step {n} | loss: {9 / n:.4f} | aux_loss: {1 / n:.4f} | entropy: 0.5 | step_time: {2 * n}"
        f" | val_acc: {n / 50} | max_grad_norm: {n % 7} | mood: {n % 3}\n"
        f"Fetched shard {n} of the data\nAll is well"
    )
)


@pytest.fixture
def explain(tmp_path):
    def run(data, name="a.log"):
        (tmp_path / name).write_bytes(data)
        report = scan_paths(tmp_path / name, explain=True)
        return json.loads(json.dumps(report.to_json(), allow_nan=False))["explanations"][0]

    return run


def test_each_kind_stream_and_key_has_its_reason(explain):
    (file,) = explain(MIXED)["files"]
    taken, refused = file["kinds"]
    assert (taken["count"], taken["verdict"]) == (40, "taken")
    assert taken["reason"].startswith("gives steps, loss")
    assert (refused["count"], refused["verdict"]) == (40, "refused")
    assert refused["template"] == "Fetched shard # of the data"
    assert refused["example"] == "Fetched shard 1 of the data"
    assert file["other_kinds"] == {"no numbers": 40}
    assert [(s["name"], s["rows"], s["counts_steps"]) for s in file["streams"]] == [
        ("step", 40, True)
    ]
    assert {key["key"]: (key["count"], key["last"], key["reason"]) for key in file["keys"]} == {
        "step": (40, 40, "counts the steps"),
        "loss": (40, 0.225, "feeds loss"),
        "aux_loss": (40, 0.025, "outranked as loss by loss"),
        "entropy": (40, 0.5, "no entropy: it is constant"),
        "step_time": (40, 80, "no step_time: it only accumulates, as elapsed time does"),
        "val_acc": (40, 0.8, "of evaluation, and neither its loss nor its reward"),
        "max_grad_norm": (40, 5, 'no grad_norm, for the word "max"'),
        "mood": (40, 1, "no known name"),
    }


@pytest.mark.parametrize(
    ("data", "last"),
    [
        (MIXED, 0.025),
        (log(lambda n: f"{10 * n}> {9 / n:.4f}"), 0.225),
        (log(lambda n: f"2025-01-02 10:00:{n:02} it's [{n}] -> {9 / n:.4f}"), 0.225),
        (log(lambda n: f"config: step={n}, loss={9 / n:.4f}"), 0.225),
        (log(lambda n: f"tock={n} misfit={9 / n:.4f}"), 0.225),
        (log(lambda n: json.dumps({"tock": n, 'a: "b" #c': 9 / n})), 0.225),
        (b"step,misfit\n" + log(lambda n: f"{n},{9 / n}"), 0.225),
    ],
    ids=["outranked", "no keys", "stamped", "refused", "unknown", "json", "csv"],
)
def test_the_lines_of_config_work_when_pasted(runvitals, tmp_path, data, last):
    (tmp_path / "a.log").write_bytes(data)
    command = [runvitals, "scan", "--explain", "a.log"]
    done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
    lines = done.stdout[done.stdout.index("runs:\n") :].split("\n\n")[0]
    (tmp_path / "config.yaml").write_text(lines.replace("    # ", "    ", 1))

    def loss(config):
        runs = scan_paths(tmp_path / "a.log", config=config).runs
        signal = runs[0].signals.get("loss") if runs else None
        return signal and (signal.count, signal.last, runs[0].last_step in (40, 400))

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        assert loss(None) != (40, last, True)
        assert loss(tmp_path / "config.yaml") == (40, last, True)


def test_an_unknown_key_that_rises_is_first_offered_as_the_reward(explain):
    (file,) = explain(log(lambda n: f"step={n} wins={n / (n + 9):.4f}"))["files"]
    offered = [each["config"] for each in file["overrules"]]
    assert offered == ['signals: {reward: "wins"}', 'signals: {loss: "wins"}']


def test_a_file_with_nothing_recognised_is_explained_in_json(runvitals, tmp_path):
    (tmp_path / "a.log").write_bytes(log(lambda n: f"{n}> {9 / n:.4f}"))
    command = [runvitals, "scan", "a.log", "--json"]
    plain = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
    assert "--explain" in plain.stderr
    assert "explanations" not in json.loads(plain.stdout)
    done = subprocess.run([*command, "--explain"], cwd=tmp_path, text=True, capture_output=True)
    (run,) = json.loads(done.stdout)["explanations"]
    assert (done.returncode, run["records"]) == (2, 0)
    assert run["files"][0]["kinds"][0]["reason"] == "numbers with no keys"


def test_a_step_on_a_line_of_its_own_is_not_called_unused(explain):
    (file,) = explain(log(lambda n: f"[step={10 * n}/1000]\n    train/loss={9 / n:.4f}"))["files"]
    reasons = {key["key"]: key["reason"] for key in file["keys"]}
    assert reasons["step"] == "gives its step to the entries that have none"
    assert file["overrules"] == []


def test_tags_of_an_event_file_are_keys_and_streams(explain):
    (file,) = explain(event_file(), "events.out.tfevents.1")["files"]
    fed = {key["key"]: key["signals"] for key in file["keys"]}
    assert fed == {"train/loss": ["loss"], "train/reward": ["reward"], "eval/loss": ["eval_loss"]}
    assert [stream["counts_steps"] for stream in file["streams"]] == [True, False, False]


def test_an_event_file_with_no_scalars_is_called_one(tmp_path):
    path = tmp_path / "events.out.tfevents.1"
    path.write_bytes(framed(Event(wall_time=1.7e9, file_version="brain.Event:2")))
    (error,) = scan_paths(path).errors
    assert "TensorBoard file with no scalars" in error


def test_secrets_samples_and_control_characters_are_not_shown(explain):
    data = log(
        lambda n: (
            f"step={n} loss=nan password=90817263 hf_a1b2c3d4e5f6g7h8i9j0 \x07\u202e\n"
            f"api_key=zq7x8 loss came to {9 / n:.3f} after {n}\n"
            f"prompt: what is {n} times a zebra"
        )
    )
    shown = json.dumps(explain(data), ensure_ascii=False)
    assert "[redacted]" in shown
    for secret in ("90817263", "hf_a", "zq", "zebra", "\\u0007", "\u202e"):
        assert secret not in shown


def test_endless_prose_is_summed_up_and_hides_nothing(explain):
    names = ("".join(letters) for letters in itertools.product("bcdfghjklm", repeat=4))
    prose = "".join(f"We saw {name} walk 3 miles\n" for name in itertools.islice(names, 6000))
    rare = log(lambda n: f"WARNING: the loss came to {9 / n:.4f}", 5)
    (file,) = explain(rare + prose.encode())["files"]
    assert len(file["kinds"]) < 10
    assert (file["kinds"][0]["count"], "loss" in file["kinds"][0]["template"]) == (5, True)
    assert sum(kind["count"] for kind in file["kinds"]) + sum(file["other_kinds"].values()) == 6005


def test_it_fits_a_narrow_terminal(runvitals, tmp_path):
    (tmp_path / "a.log").write_bytes(MIXED)
    environment = os.environ | {"COLUMNS": "80", "FORCE_COLOR": "1", "TERM": "dumb"}
    command = [runvitals, "scan", "--explain", "a.log"]
    done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, env=environment)
    assert "outranked as loss by loss" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_it_changes_neither_what_is_read_nor_the_snapshot():
    config = ParserConfig.load()
    plain, observed = Reader(config), Reader(config)
    explainer = Explainer(observed)
    assert observed.feed("a.log", MIXED) == plain.feed("a.log", MIXED)
    assert explainer.explain("a", "a.log").files[0].kinds
    shared = {"parser_config": config}
    assert snapshot.dump(observed, shared) == snapshot.dump(plain, shared)
