"""What must hold of every detector. A new one is found in the table, and needs a story here."""

import inspect
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core import snapshot
from monitor.core.events import (
    ClockTicked,
    ErrorLogged,
    ErrorSwallowed,
    InputEnded,
    ReadabilityChanged,
    SeriesStarted,
    SiblingsCompared,
)
from monitor.core.model import RunIdentity, Sample, SeriesTraits
from monitor.core.signals import COMPONENT, SIGNALS, member
from monitor.detect import RuleEvaluator, Rules
from monitor.detect.base import Detector
from monitor.detect.detectors import DETECTORS
from tests.support.detection import DEFAULTS, INF, NAN, FakeRun, coins, jittered, noisy, rolling

every_detector = pytest.mark.parametrize("kind", DETECTORS)
LONG = 100_000
SUPERVISED = SeriesStarted(signal="loss", traits=SeriesTraits("loss", supervised=True))
BEHIND = SiblingsCompared(
    signal="reward",
    at_step=800,
    since_step=300,
    others=2,
    level=0.1,
    usual=0.5,
    gain=0.5,
    spread=0.01,
    noise=0.01,
    forecast_gap=0.4,
)


def alone(kind):
    return Rules.load(overlay={other: {"enabled": False} for other in DETECTORS if other != kind})


def samples(curves):
    rows = zip(*curves.values(), strict=True)
    return [Sample(n, n, n, dict(zip(curves, row, strict=True))) for n, row in enumerate(rows, 1)]


def healthy(count, seed):
    """Curves that learn, with heavy tails, slow wandering, evaluations and a probing scaler."""
    chance = random.Random(seed)
    learned = [1 - (1 + n / 200) ** -0.5 for n in range(count)]
    wander = [1 + 0.03 * math.sin(n / 170) for n in range(count)]
    times = [2 * w * (8 if n % 250 == 0 else 1) for n, w in enumerate(wander)]
    return {
        "loss": jittered([8 - 6 * x for x in learned], 0.04, seed),
        "reward": noisy([x * w for x, w in zip(learned, wander, strict=True)], 0.12, seed + 1),
        "kl": [0.3 * x * chance.paretovariate(3) for x in learned],
        "approx_kl": jittered([0.01] * count, 0.8, seed + 2),
        "entropy": jittered([1.2 - 0.7 * x for x in learned], 0.1, seed + 3),
        "grad_norm": [chance.paretovariate(2) for _ in learned],
        "loss_scale": [2.0 ** (15 + n // 500 % 2) for n in range(count)],
        "step_time": jittered(times, 0.08, seed + 4),
        "response_length": jittered([400.0] * count, 0.1, seed + 5),
        "eval_loss": jittered([8.2 - 6 * x for x in learned], 0.02, seed + 6),
    }


#: For detectors that need more than a signal that fails for a while: the curves that they need.
STORIES = {
    "length_collapse": {"response_length": [400.0] * 300 + [3.0] * 100 + [400.0] * 500},
    "length_cap": {"truncated_ratio": [0.02] * 300 + [1.0] * 100 + [0.02] * 500},
    "no_learning_signal": {
        "reward": [0.5] * 300 + [0.0] * 100 + [0.5] * 500,
        "reward_std": [0.3] * 300 + [0.0] * 100 + [0.3] * 500,
        "response_length": [400.0] * 900,
    },
    "policy_collapse": {
        "entropy": [0.5] * 300 + [0.001] * 100 + [0.5] * 500,
        "grad_norm": [1.0] * 300 + [0.0] * 100 + [1.0] * 500,
        "reward": [0.5] * 300 + [0.2] * 100 + [0.5] * 500,
    },
    "reward_collapse": {
        member(COMPONENT, "correct"): [0.5] * 301 + [0.0] * 50 + [0.5] * 250 + [NAN] * 299
    },
    "entropy_explosion": {"entropy": [0.5] * 300 + [5.0] * 100 + [0.5] * 500},
    "overfitting": {"eval_loss": [5.0] * 50 + [9.0] * 600 + [5.0] * 250},
    "not_learning": {"loss": jittered([2.3] * 900, 0.005)},
}


def troubled(seed, kind):
    """A run in which each signal fails and recovers in turn, and then the job does."""
    chance, curves = random.Random(seed), healthy(900, seed)
    curves["throughput"] = [100 / seconds for seconds in curves["step_time"]]
    factors = {"reward": 0, "entropy": 0.01, "throughput": 0.4, "loss": 2, "loss_scale": 1e-7}
    for signal, values in curves.items():
        at = chance.randrange(150, 500)
        for n in range(at, at + chance.randrange(40, 150)):
            values[n] *= factors.get(signal, 300)
    curves |= {signal: list(values) for signal, values in STORIES.get(kind, {}).items()}
    curves["grad_norm"][100] = 1e5
    curves["loss"][700:706] = [chance.choice([NAN, 0.0])] * 6
    items = [SUPERVISED, *samples(curves)]
    for sample in items[800:810]:
        del sample.values["loss"]
    items.insert(860, ErrorLogged(fatal=True, step=859, record=859))
    items.insert(850, BEHIND)
    for at in range(240, 200, -1):
        items.insert(at, ErrorSwallowed(wording="grader failed", text="grader failed: 503"))
    tick = ClockTicked()
    timed = [(item, 0.0) for item in items] + [(tick, 1e4)]
    return [*timed, (ReadabilityChanged(problem="gone"), 2e4), (tick, 3e4)]


def changes(rules, timed, between=None):
    """All changes: from as few batches as can be, or item by item with `between` after each."""
    evaluator, found = RuleEvaluator(RunIdentity("run"), rules), []
    if between is None:
        for now in dict.fromkeys(now for _, now in timed):
            found += evaluator.feed([item for item, at in timed if at == now], now)
    for n, (item, now) in enumerate(timed if between else ()):
        found += evaluator.feed([item], now)
        evaluator = between(evaluator, n)
    return [repr(change) for change in found]  # As text, since NaN is not equal to itself.


def state(evaluator, rules):
    return snapshot.dump(evaluator, {"rules": rules})


@every_detector
def test_no_verdict_looks_ahead(kind):
    rules, timed = alone(kind), troubled(0, kind)
    whole = changes(rules, timed)
    assert whole, "the troubled run must make every detector speak"
    assert changes(rules, timed, lambda evaluator, _: evaluator) == whole


@every_detector
@pytest.mark.parametrize("seed", range(3))
def test_sleeping_only_saves_time(kind, seed):
    def woken(evaluator, _):
        for judges in evaluator._rule_set.judges[()].values():
            judges.wake()
        return evaluator

    rules, timed = alone(kind), troubled(seed, kind)
    assert changes(rules, timed, woken) == changes(rules, timed)


@every_detector
def test_a_snapshot_loses_nothing(kind):
    rules, timed = alone(kind), troubled(1, kind)

    def reborn(evaluator, n):
        return evaluator if n % 41 else snapshot.load(state(evaluator, rules), {"rules": rules})

    assert changes(rules, timed, reborn) == changes(rules, timed)


@every_detector
def test_it_overrides_only_hooks_that_exist(kind):
    own = {name for name, value in vars(DETECTORS[kind]).items() if inspect.isfunction(value)}
    assert {name for name in own if not name.startswith("_")} <= vars(Detector).keys()


@every_detector
def test_it_writes_nothing_that_others_read(kind):
    nothing = Rules.load(overlay={name: {"enabled": False} for name in DETECTORS})
    watched, bare = (RuleEvaluator(RunIdentity("run"), rules) for rules in (alone(kind), nothing))
    for n, (item, now) in enumerate(timed := troubled(0, kind)):
        watched.feed([item], now)
        bare.feed([item], now)
        if not n % 50 or type(item) is not Sample or n == len(timed) - 1:
            assert state(watched.run, nothing) == state(bare.run, nothing)


@every_detector
def test_it_finds_the_same_whichever_others_are_on(kind):
    def found(rules):
        evaluator = RuleEvaluator(RunIdentity("run"), rules)
        turns = [change for item, now in timed for change in evaluator.feed([item], now)]
        return [(what, it.step, it.summary) for what, it in turns if it.kind == kind]

    # An error that no step follows, then silence: crash, stall and blind all have a view of it.
    timed = [*troubled(0, kind), (ErrorLogged(), 3e4), (ClockTicked(), 4e4)]
    timed += [(Sample(901, 901, 901, {}), 5e4), (ErrorLogged(), 5e4), (ClockTicked(), 9e5)]
    assert found(alone(kind)) == found(DEFAULTS)


@every_detector
def test_memory_is_bounded_however_much_goes_wrong(kind):
    rules, items = alone(kind), [item for item, _ in troubled(2, kind)[1:-3]]
    run, sizes = FakeRun(rules).feed([SUPERVISED]), []
    for _ in range(12):
        run.feed([run.sample(i.values) if type(i) is Sample else i for i in items])
        detectors = [each.detector for each in run.evaluator._rule_set]
        sizes.append(len(state(detectors, rules)))
    assert max(sizes[3:]) <= max(sizes[:3]) * 1.3 + 100
    assert len(state(run.evaluator, rules)) < 100_000


@pytest.mark.parametrize("seed", [0, 10])
def test_all_are_quiet_and_small_after_a_long_healthy_run(seed):
    items = list(samples(healthy(LONG, seed)))
    run = FakeRun().feed([SUPERVISED, *items[: len(items) // 2]])
    halfway = len(state(run.evaluator, DEFAULTS))
    run.feed(items[len(items) // 2 :])
    assert not run.evaluator.counts
    assert set(run.evaluator.armed()) == set(DETECTORS) - {"stall", "blind", "behind_siblings"}
    assert len(state(run.evaluator, DEFAULTS)) < min(1.4 * halfway, 150_000)


@pytest.mark.parametrize(
    ("make", "smoothed"),
    [
        pytest.param(lambda: coins([0.6] * LONG), False, id="0 or 1"),
        pytest.param(lambda: rolling(coins([0.6] * LONG), 100), True, id="rolling mean"),
    ],
)
def test_other_rewards_are_quiet_on_a_long_run(make, smoothed):
    assert not FakeRun().start("reward", smoothed=smoothed).log(reward=make()).evaluator.counts


def test_most_values_of_an_old_healthy_run_reach_no_detector(monkeypatch):
    items, calls = samples(healthy(4096, 0)), []
    run = FakeRun().feed([SUPERVISED, *items[:2048]])
    for kind in ("reward_collapse", "kl_blowup", "loss_divergence", "throughput_drop", "spike"):

        def counted(*arguments, kind=kind, on_value=DETECTORS[kind].on_value):
            calls.append(kind)
            return on_value(*arguments)

        monkeypatch.setattr(DETECTORS[kind], "on_value", counted)
    run.feed(items[2048:])
    assert len(set(calls)) == 5
    assert len(calls) < 2048 / 2  # Without bands, nine for each record.


def test_the_clock_is_quiet_on_a_long_healthy_run():
    run = FakeRun()
    for n in range(LONG // 20):
        run.now = (run.now or 0) + (400 if n % 100 == 50 else 40)
        run.event(ClockTicked(lines=20 * n)).feed([run.sample({}) for _ in range(20)])
    assert not run.evaluator.counts
    assert {"stall", "blind"} <= set(run.evaluator.armed())


@every_detector
@pytest.mark.parametrize("value", [1.0, 0.25, -1.0, 1e-300])
def test_constants_are_no_news(kind, value):
    run = FakeRun(alone(kind))
    run.now = 0.0
    spread = {"reward_std": [0.3] * 300}  # None at all is news.
    run.log(**dict.fromkeys(SIGNALS, [value] * 300) | spread).now = 1.0
    assert not run.event(ClockTicked(lines=300)).event(InputEnded()).incidents


@every_detector
def test_stray_nans_and_gaps_neither_alarm_nor_blind(kind):
    def holed(timed):
        for n, (item, now) in enumerate(timed):
            if type(item) is Sample and n % 17 in (3, 9):
                yield item._replace(values=dict.fromkeys(item.values, NAN) if n % 2 else {}), now
            else:
                yield item, now

    rules, calm = alone(kind), [(item, 0.0) for item in [SUPERVISED, *samples(healthy(900, 3))]]
    assert not [c for c in changes(rules, list(holed(calm))) if "severity='info'" not in c]
    assert changes(rules, list(holed(troubled(0, kind))))


ODD = st.sampled_from([0.0, -0.0, 1.0, -1.0, 5e-324, 1e-300, 1.7e308, -1.7e308, NAN, INF, -INF])
STRETCHES = st.lists(st.tuples(ODD | st.floats(), st.integers(1, 70)), min_size=1, max_size=8)


@given(STRETCHES, st.booleans(), st.booleans(), st.sampled_from(["throughput", "step_time"]))
def test_no_value_breaks_any_of_them(stretches, smoothed, derived, speed):
    values = [value for value, count in stretches for _ in range(count)]
    signals = {*SIGNALS} - {"throughput", "step_time"} | {speed}
    run = FakeRun()
    for signal in sorted(signals):
        run.start(signal, supervised=True, smoothed=smoothed, derived=derived)
    run.now = 0.0
    run.log(**dict.fromkeys(sorted(signals), values)).now = 1e4
    for incident in run.event(ClockTicked()).incidents:
        assert incident.summary
        assert all(map(math.isfinite, incident.recent))
