"""Who printed a line: its rank and its tag."""

import pytest

from tests.parse.entries import collect


@pytest.mark.parametrize(
    "line",
    [
        "[rank3]: {}",
        "[Rank 3] {}",
        "[RANK 3/8] {}",
        "[3] {}",
        " 3: {}",
        "(3/4) {}",
        "2026-01-02 03:04:05,678 INFO [train.py:10] (3/4) {}",
        "[GPU3] {}",
        "GPU 3: {}",
        "[cuda:3] {}",
        "rank=3 {}",
        "Rank 3 | {}",
        "rank3 {}",
        "{} rank 3",
        "{}, local_rank=3",
        "[1,3]<stdout>:{}",
        "(RayTrainWorker rank=3, pid=77) {}",
        "(Worker pid=77, ip=10.0.0.1) [rank3] {}",
        "myjob INFO [rank 3] {}",
    ],
)
def test_a_rank_is_no_key(line):
    (entry,) = collect(line.format("step 7 loss 2.5")).entries
    assert entry.context["rank"] == 3
    assert (entry.schema.keys, entry.numbers) == (("step", "loss"), [7, 2.5])


@pytest.mark.parametrize("end", ["lora_rank 8", "rank 3.25", "gpu 12"])
def test_what_only_looks_like_a_rank(end):
    assert not collect(f"step 7 loss 2.5 {end}").entries[0].context


@pytest.mark.parametrize("label", ["{}:", "[{}]", "({}/900)"])
def test_a_bare_number_is_a_step_if_it_rises_and_a_rank_if_it_comes_again(label):
    def last(numbers):
        return (
            collect("\n".join(label.format(n) + " loss 2.5" for n in numbers)).entries[-1].values()
        )

    assert last([100, 200, 300])["step"] == 300
    assert last(range(12))["step"] == 11
    assert last([0, 1, 2, 3] * 2) == {"loss": 2.5, "rank": 3}


@pytest.mark.parametrize(
    ("opening", "tag"),
    [
        ("", ""),
        ("[teacher] ", "[teacher]"),
        ("2026-01-02 03:04:05 INFO [rank0] [profiler] ", "[profiler]"),
        ("reward model: ", "reward model"),
        ("critic | ", "critic"),
        ("[NOTICE] ", ""),
        ("[a3f9c2] ", ""),
        ("Mon Jan | ", ""),
        ("and so it is four! ", ""),
    ],
)
def test_a_tag_is_the_name_before_the_first_field(opening, tag):
    assert collect(opening + "step 7 loss 2.5").entries[0].tag == tag
