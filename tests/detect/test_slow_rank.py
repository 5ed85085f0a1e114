import random

import pytest

import monitor


def summary(tmp_path, fields, ranks=4):
    """Of the slowdown from step 61, in a log whose values are `fields(rank, is_late)`."""
    chance, lines = random.Random(0), []
    for step in range(1, 101):
        for rank in range(ranks):
            values = fields(rank, step > 60).items()
            text = " ".join(f"{key} {it * chance.uniform(0.98, 1.02):.3f}" for key, it in values)
            lines.append(f"[rank {rank}] step {step} loss {2 + 1 / step:.4f} {text}\n")
    (path := tmp_path / "train.log").write_text("".join(lines))
    (report,) = monitor.scan(path).runs
    (alert,) = report.incidents
    assert alert.kind == "throughput_drop"
    return alert.summary


@pytest.mark.parametrize("slow", [0, 2])
@pytest.mark.parametrize("timer", ["fwd_time", "data_time", "forward_ms"])
def test_all_wait_for_the_rank_whose_own_work_takes_longer(tmp_path, slow, timer):
    def fields(rank, late):
        own = 9 if late and rank == slow else 2
        return {timer: own, "comm_time": 10 - own if late else 1, "step_time": 13 if late else 6}

    assert f"rank {slow} is slow, with {timer} " in summary(tmp_path, fields)


@pytest.mark.parametrize(("key", "power"), [("step_time", 1), ("tokens_per_sec", -1)])
def test_each_rank_has_its_own_speed(tmp_path, key, power):
    def fields(rank, late):
        return {key: 100 * (1 if not late else 5 if rank in (3, 10) else 2) ** power}

    assert "ranks 3, 10 are slow" in summary(tmp_path, fields, ranks=12)


def test_a_rank_that_was_always_slower_is_not_blamed(tmp_path):
    def fields(rank, late):
        return {"fwd_time": 4 if rank == 1 else 2, "step_time": 13 if late else 6}

    assert "rank" not in summary(tmp_path, fields)
