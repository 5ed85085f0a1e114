"""Jobs that train several models in turn, from their lines to their alerts."""

from dataclasses import replace

import pytest

from monitor.core.events import JobAlive, JobExited, JobStopped
from monitor.core.model import RunIdentity
from monitor.detect import Rules
from monitor.pipeline.pipeline import Pipeline
from tests.support.job import HOUR, PROFILE, TRACEBACK, Job

ERROR = f"{TRACEBACK}KeyError: 'label'\n"
STUDY = "[I 2027-01-15 08:00:00,000] A new study created in memory with name: search\n"
SWEEP = "[2027-01-15 08:00:00,000][HYDRA] Launching 3 jobs locally\n"


def steps(last=40, nan_from=99, floor=1.0):
    losses = ((n, "nan" if n >= nan_from else floor + 1 / n) for n in range(1, last + 1))
    return "".join(f"step {n}/40 loss {loss}\n" for n, loss in losses)


def finished(number, best=0):
    return (
        f"[I 2027-01-15 08:00:09,000] Trial {number} finished with value: 1.{number} and parameters"
        f": {{'lr': 0.{number}, 'opt': 'sgd'}}. Best is trial {best} with value: 1.0.\n"
    )


def failed(number, why="KeyError('label')", error=ERROR, value="None"):
    return (
        f"[W 2027-01-15 08:00:09,000] Trial {number} failed with parameters: {{'lr': 0.{number}}} "
        f"because of the following error: {why}.\n{error}"
        f"[W 2027-01-15 08:00:09,000] Trial {number} failed with value {value}.\n"
    )


def was_nan(number):
    return failed(number, "The value nan is not acceptable", "", "nan")


def hydra(number):
    return f"[2027-01-15 08:00:01,000][HYDRA] \t#{number} : lr=0.{number} model=big\n"


def ray(number, body, how="completed"):
    name, rule = f"fit_ab12c_0000{number}", "─" * 30
    return (
        f"Trial {name} started with configuration:\n╭{rule}╮\n│ Trial {name} config   │\n├{rule}┤\n"
        f"│ lr                 0.{number} │\n╰{rule}╯\n{body}\n"
        f"Trial {name} {how} after 2 iterations at 2027-01-15 08:00:09. Total running time: 9s\n"
    )


def agent(number):
    return f"wandb: Agent Starting Run: k{number}x with config:\nwandb: \tlr: 0.{number}\n"


def command_agent(number, body):
    log = "2027-01-15 08:00:00,000 - wandb.wandb_agent - INFO - "
    return (
        f"{log}About to run command: /usr/bin/env python train.py --lr=0.{number}\n{body}"
        f"{log}Cleaning up finished run: k{number}x\n"
    )


def loop(heading):
    bodies = steps(), steps(nan_from=20), steps(25) + ERROR, steps(floor=0.5)
    return "".join(f"{heading.format(n)}\n{body}" for n, body in enumerate(bodies, 1))


class Told(Job):
    """A living job, with the changes that its receivers would be given."""

    def __init__(self):
        super().__init__()
        self.changes = []
        self.observe(JobAlive())

    def write(self, text, file="log"):
        for line in text.splitlines(keepends=True):
            self.changes += self.pipeline.feed(file, line.encode(), self.now)
        return self

    def observe(self, event):
        self.changes += self.pipeline.observe(event, self.now)
        return self

    def wait(self, seconds):
        for _ in range(seconds // 10):
            self.now += 10
            self.changes += self.pipeline.tick(self.now)
        return self

    def exit(self, status):
        return self.observe(JobExited(status=status))

    @property
    def told(self):
        """Each change to an alert that is no symptom."""
        return [
            (it.kind, it.labels.get("trial"), it.end_reason or it.severity)
            for what, it in self.changes
            if it.is_alert and not it.symptom_of and what != "revised"
        ]

    @property
    def trials(self):
        return [(each.trial, each.status) for each in self.pipeline.report().trials]

    @property
    def outcome(self):
        return self.pipeline.report().trial_outcome


RAY_ERROR = "2027-01-15 08:00:05,000\tERROR tune_controller.py:1336 -- Trial task failed for trial "
#: The log of four trials, its exit status, and the titles of the second, the third and the best.
STUDIES = {
    "optuna": (
        f"{STUDY}{steps()}{finished(0)}{steps(nan_from=20)}{was_nan(1)}{steps(25)}{failed(2)}"
        f"{steps()}{finished(3, best=3)}",
        *(0, "trial 1 (lr=0.1)", "trial 2 (lr=0.2)", "trial 3 (lr=0.3 opt=sgd)"),
    ),
    "optuna, whose steps are buffered": (
        f"{STUDY}{finished(0)}{was_nan(1)}{failed(2)}{steps()}{steps(nan_from=20)}{steps(25)}"
        f"{steps()}{finished(3, best=3)}",
        *(0, "trial 1 (lr=0.1)", "trial 2 (lr=0.2)", "trial 3 (lr=0.3 opt=sgd)"),
    ),
    "optuna with folds": (
        f"{STUDY}Fold 1/2\n{steps()}Fold 2/2\n{steps()}{finished(0)}"
        f"Fold 1/2\n{steps(nan_from=20)}Fold 2/2\n{steps(nan_from=9)}{was_nan(1)}"
        f"Fold 1/2\n{steps(25)}{failed(2)}Fold 1/2\n{steps()}{finished(3, best=3)}",
        *(0, "trial 1 (lr=0.1)", "trial 2 (lr=0.2)", "trial 3 (lr=0.3 opt=sgd)"),
    ),
    "hydra": (
        f"{SWEEP}{hydra(0)}{steps()}{hydra(1)}{steps(nan_from=20)}{hydra(2)}{steps(25)}{hydra(3)}"
        f"{steps(floor=0.5)}Error executing job with overrides: ['lr=0.2', 'model=big']\n{ERROR}",
        *(1, *(f"trial {n} (lr=0.{n} model=big)" for n in (1, 2, 3))),
    ),
    "ray tune": (
        ray(0, steps())
        + ray(1, steps(nan_from=20))
        + ray(2, f"{steps(25)}{RAY_ERROR}fit_ab12c_00002\n{ERROR}", "errored")
        + ray(3, steps(floor=0.5)),
        *(0, *(f"trial fit_ab12c_0000{n} (lr=0.{n})" for n in (1, 2, 3))),
    ),
    "w&b": (
        f"{agent(0)}{steps()}{agent(1)}{steps(nan_from=20)}{agent(2)}{steps(25)}{ERROR}"
        f"wandb: ERROR Run k2x errored: 'label'\n{agent(3)}{steps(floor=0.5)}",
        *(0, *(f"trial k{n}x (lr=0.{n})" for n in (1, 2, 3))),
    ),
    "w&b's command": (
        command_agent(1, steps())
        + command_agent(2, steps(nan_from=20))
        + command_agent(3, steps(25) + ERROR)
        + command_agent(4, steps(floor=0.5)),
        *(0, *(f"trial {n} (lr=0.{n})" for n in (2, 3, 4))),
    ),
    **{
        heading: (loop(heading), 0, *(f"{noun} {n}{params}" for n in (2, 3, 4)))
        for heading, noun, params in (
            ("=== Fold {}/4 ===", "fold", ""),
            ("---- fold: {} training ----", "fold", ""),
            ("2027-01-15 08:00:00 INFO Starting fold {} of 4", "fold", ""),
            ("Trial {}: lr=0.1, layers=2", "trial", " (lr=0.1 layers=2)"),
            ("Training the model with seed={}...", "seed", ""),
            ("===== Seed {} =====", "seed", ""),
            ("Fold {}\nRunning with seed 42", "fold", ""),
        )
    },
}


@pytest.mark.parametrize(("log", "status", "nan", "dead", "best"), STUDIES.values(), ids=STUDIES)
def test_each_failed_trial_is_one_warning_that_names_it(log, status, nan, dead, best):
    job = Told().write(log).wait(10).exit(status)
    assert job.told == [
        ("nonfinite", nan.split()[1], "warning"),
        ("crash", dead.split()[1], "warning"),
    ]
    openings = [it.summary.partition(": ")[0].lower() for _, it in job.changes if it.is_alert]
    assert list(dict.fromkeys(openings)) == [nan, dead]
    assert "KeyError" in job.alerts[-1].summary
    assert [status for _, status in job.trials] == ["finished", "failed", "failed", "finished"]
    assert job.outcome[:2] == [f"2 of 4 {nan.split()[0]}s failed", f"Failed: {nan}, {dead}"]
    assert job.outcome[2].startswith(f"Best: {best}, with ")
    assert job.status == "finished"


@pytest.mark.parametrize("log", [study[0] for study in STUDIES.values()], ids=STUDIES)
def test_a_scan_and_a_snapshot_find_the_same(log):
    live, scanned = Told().write(log).wait(10), Job().pipeline
    scanned.feed("log", log[: len(log) // 2].encode())
    scanned = Pipeline.restore(scanned.snapshot(PROFILE), PROFILE)
    scanned.feed("log", log[len(log) // 2 :].encode())
    scanned.end()
    alerts = [(it.summary, it.severity, it.active) for it in scanned.incidents if it.is_alert]
    assert alerts == [(it.summary, "warning", True) for it in live.alerts]


@pytest.mark.parametrize("ahead", [1, 2, 10, 30])
def test_the_line_that_ends_a_trial_may_come_after_the_first_steps_of_the_next(ahead):
    job, ends = Told().write(STUDY + steps()), (finished(0), was_nan(1), failed(2))
    for end, body in zip(ends, (steps(nan_from=20), steps(35), steps()), strict=True):
        lines = body.splitlines(keepends=True)
        job.write("".join([*lines[:ahead], end, *lines[ahead:]]))
    job.write(finished(3)).exit(0)
    assert job.told == [("nonfinite", "1", "warning"), ("crash", "2", "warning")]
    assert [it.summary[:17] for it in job.alerts] == ["Trial 1 (lr=0.1):", "Trial 2 (lr=0.2):"]
    assert job.alerts[1].summary.endswith("after step 35")
    assert [status for _, status in job.trials] == ["finished", "failed", "failed", "finished"]


def test_a_fold_may_be_named_on_the_line_of_each_step():
    folds = enumerate((steps(), steps(nan_from=20), steps()), 1)
    log = "".join(body.replace("step", f"[Fold {n}] step") for n, body in folds)
    assert Told().write(log).exit(0).told == [("nonfinite", "2", "warning")]


@pytest.mark.parametrize(
    "text",
    [
        "seed: {}",
        "Seed set to {}",
        "args: Namespace(fold={}, seed=1, n_trials=5)",
        "n_folds: {}",
        "fold {} val_loss 0.31",
        "Fold {} finished",
        "Fold {}/2 of the dough over itself, and let it rest.",
        "{{'completion': 'Trial {}/5'}}",
        "Trial {} of the accused began on a Monday",
        "Error executing job with overrides: ['lr={}']",
        "[2027-01-15 08:00:01,000][HYDRA] \t#{} : lr=0.1",  # A launcher runs them at once.
    ],
)
def test_settings_results_and_sampled_text_make_no_trial(text):
    job = Told().write(f"{text.format(1)}\n{steps()}{text.format(2)}\n{steps(nan_from=20)}")
    assert (job.told, job.trials) == ([("nonfinite", None, "critical")], [])


@pytest.mark.parametrize("heading", ["Fold 3/5", "fold: 1", "Running seed 0"])
def test_a_job_with_one_fold_or_seed_is_no_study(heading):
    job = Told().write(f"{heading}\n{steps(10)}Trial 1/3\nFold 2\n")
    job.write(steps(nan_from=20).removeprefix(steps(10)))
    assert (job.told, job.trials) == ([("nonfinite", None, "critical")], [])


def test_a_first_fold_that_was_not_known_for_one_is_not_resolved_by_the_second():
    job = Told().write(f"Fold 0\n{steps(nan_from=20)}Fold 1\n{steps()}").exit(0)
    assert job.told == [("nonfinite", None, "critical")]
    assert [(it.labels, it.active) for it in job.alerts] == [({"trial": "0"}, True)]


@pytest.mark.parametrize(
    ("log", "trial"),
    [
        (f"Fold 1/3\n{steps()}Fold 2/3\n{steps(25)}{ERROR}", "2"),
        (f"{STUDY}{steps()}{finished(0)}{steps(25)}{failed(1)}{ERROR}", "1"),
        (f"{STUDY}{steps()}{finished(0)}{ERROR}", None),
        (f"{SWEEP}{hydra(0)}{steps()}{hydra(1)}{steps(25)}", "1"),
        (  # Its sweeper had more batches to run.
            f"{SWEEP}{hydra(0)}{steps()}{SWEEP}{hydra(1)}{steps(25)}{hydra(2)}{steps()}"
            f"Error executing job with overrides: ['lr=0.1', 'model=big']\n{ERROR}",
            "1",
        ),
    ],
)
def test_the_death_of_the_whole_study_is_one_page(log, trial):
    job = Told().write(log).exit(1)
    assert (job.told, job.status) == ([("crash", trial, "critical")], "crashed")
    assert job.alerts[0].observations[0].startswith(f"{'1' if trial else 'None'} of ")


@pytest.mark.parametrize(
    "launch",
    [
        f"Fold 1/3\n{steps(25)}{ERROR}",
        f"Fold 1/3\n{steps()}Fold 2/3\n{steps(25)}{ERROR}",
        f"{STUDY}{steps(25)}{failed(0)}{ERROR}",
        f"{SWEEP}{hydra(0)}{steps(25)}{ERROR}",
    ],
)
def test_a_study_that_is_started_again_and_again_is_in_a_crash_loop(launch):
    job = Told()
    for _ in range(4):
        job.write(launch).wait(10)
    job.exit(1)
    assert {it.severity for it in job.alerts} == {"critical"}
    assert (job.status, len(job.alerts) > 1) == ("crashed", True)


@pytest.mark.parametrize("last", [25, 0])
def test_a_hang_in_a_trial_pages(last):
    job = Told().write(f"{SWEEP}{hydra(0)}{steps()}{hydra(1)}{steps(last)}").wait(HOUR)
    assert job.told == [("stall", "1", "critical")]


@pytest.mark.parametrize(
    "log",
    [
        "",
        finished(0),
        steps() + finished(0),
        steps() + "Training finished\n" + finished(0),
        steps() + finished(0) + "Best trial: 0. Best value: 1:  20%|██  | 1/5 [00:01<00:04]\n",
        steps(25) + failed(0),
        steps() + finished(0) + steps(),  # Its objective has yet to return.
    ],
)
def test_a_study_that_hangs_outside_the_steps_of_a_trial_pages(log):
    job = Told().write(STUDY + log).wait(HOUR)
    assert [severity for kind, _, severity in job.told if kind == "stall"] == ["critical"]


@pytest.mark.parametrize(
    "words",
    [
        "Best trial:\n",
        "Best params: {'lr': 0.1}\n",
        "Number of finished trials: 1\n",
        "Hyperparameter search completed.\n",
        "Optimization finished\n",
        "Best value: 1.0\n" + steps(),  # The best is trained once more.
    ],
)
def test_a_study_that_says_it_is_over_and_lingers_is_a_warning(words):
    job = Told().write(STUDY + steps() + finished(0) + words).wait(HOUR)
    assert [(kind, severity) for kind, _, severity in job.told] == [("stall", "warning")]


@pytest.mark.parametrize(
    ("headings", "severity"),
    [
        (["Fold 1/3"], "critical"),
        (["Fold 1/3", "Fold 2/3"], "critical"),
        (["== Seed 0 of 3 ==", "== Seed 1 of 3 =="], "critical"),
        (["Fold 1/2", "Fold 2/2"], "warning"),
        (["Fold 0/2", "Fold 1/2"], "warning"),
        (["Fold 2/3"], "warning"),  # One task of an array.
        (["Fold 1", "Fold 2"], "warning"),
    ],
)
def test_a_hang_after_a_fold_pages_if_more_are_to_come(headings, severity):
    job = Told().write("".join(f"{each}\n{steps()}Training finished\n" for each in headings))
    assert [(kind, level) for kind, _, level in job.wait(HOUR).told] == [("stall", severity)]


def test_a_job_that_exits_well_after_its_first_fold_has_finished():
    assert Told().write(f"Fold 1/3\n{steps()}").exit(0).wait(HOUR).told == []


def test_a_slow_start_of_the_next_trial_is_no_crash():
    job = Told().write(f"{STUDY}{steps(25)}{failed(0)}").wait(120).write(steps())
    assert job.told == [("crash", "0", "warning")]


def test_pruned_trials_are_no_crash_loop_and_no_death():
    job = Told().write(STUDY)
    for number in range(6):
        job.write(f"{steps(20)}[I 2027-01-15 08:00:09,000] Trial {number} pruned. \n")
    job.pipeline.end(job.now, job_over=True)
    assert (job.alerts, job.status) == ([], "finished")
    assert job.outcome == ["None of 6 trials failed, 6 pruned"]


def test_ctrl_c_fails_no_trial():
    interrupt = f"{TRACEBACK}KeyboardInterrupt\n"
    job = Told().write(
        f"{STUDY}{steps(25)}{failed(0, 'KeyboardInterrupt()', interrupt)}{interrupt}"
    )
    job.observe(JobStopped(reason="interrupted")).exit(130)
    assert (job.told, job.trials, job.status) == ([], [("0", "stopped")], "stopped")


def test_a_warning_waits_only_a_minute_for_its_parameters():
    job = Told().write(f"{STUDY}{steps(30, nan_from=20)}").wait(30)
    assert job.told == []
    assert job.wait(40).told == [("nonfinite", "0", "warning")]
    assert job.write(was_nan(0)).alerts[0].summary.startswith("Trial 0 (lr=0.0): Loss")


def test_a_warning_that_waits_is_kept_in_a_snapshot():
    job = Told().write(f"{STUDY}{steps(30, nan_from=20)}")
    job.pipeline = Pipeline.restore(job.pipeline.snapshot(PROFILE), PROFILE)
    assert job.wait(70).told == [("nonfinite", "0", "warning")]


def test_a_study_in_which_nothing_works_pages_until_something_does():
    job = Told().write(STUDY)
    for number in range(7):
        job.write(failed(number))
    assert job.wait(10).told[4:] == [("crash", "4", "warning"), ("crash", None, "critical")]
    assert job.alerts[-1].summary.startswith("The last 5 trials have all failed. Trial 4 (lr=0.4)")
    assert job.write(f"{steps()}{finished(7)}{steps()}").told[-1] == ("crash", None, "recovered")


def test_a_thousand_trials_are_bounded_in_messages_and_in_memory():
    job, sizes = Told(), []
    job.write(STUDY)
    for number in range(1000):
        log = steps(6, nan_from=3) + was_nan(number) if number % 2 else steps(6) + finished(number)
        job.changes += job.pipeline.feed("log", log.encode(), job.now)
        if number in (499, 999):
            sizes.append(len(job.pipeline.evaluator.incidents) + len(job.trials))
    assert len(job.told) == 5 + len((8, 16, 32, 64, 128, 256))
    assert sizes[0] == sizes[1] <= 250
    assert job.outcome[0] == "500 of 1000 trials failed"
    assert job.outcome[1].endswith(" and 495 more")
    assert job.outcome[2] == "Best: trial 0 (lr=0.0 opt=sgd), with 1"


def test_a_secret_among_the_parameters_is_hidden():
    line = hydra(0).replace("model=big", "api_key=Zq8vT3kLm9Xw2RbN7cYd5HfJ")
    report = Told().write(f"{SWEEP}{line}{steps(nan_from=20)}").pipeline.report()
    assert "lr=0.0" in report.incidents[0].summary
    assert "Zq8v" not in repr(report)


def test_a_study_that_is_read_again_keeps_its_warnings_and_has_not_crashed():
    log = STUDIES["optuna"][0].rpartition("[I")[0]
    first, again = Told().write(log), Told().write("\n" + log.replace("step 1/40", "x"))
    again.pipeline.adopt({it.key: it.id for it in first.alerts}, first.alerts, set())
    assert [(it.id, it.active) for it in again.alerts] == [(it.id, True) for it in first.alerts]
    assert again.status == "running"


def test_only_the_time_of_the_trials_that_failed_is_lost():
    job = Told().write(SWEEP)
    for number, body in enumerate((steps(), steps(nan_from=20), steps(25), steps())):
        job.write(hydra(number)).wait(10 * 2**number).write(body)
    job.write(f"Error executing job with overrides: ['lr=0.2', 'model=big']\n{ERROR}").exit(1)
    assert job.pipeline.report().lost_seconds == 20 + 40


def test_a_rule_of_the_user_may_page_for_one_trial():
    rules = Rules.load(overlay={"nonfinite": {"severity": "critical"}})
    pipeline = Pipeline(RunIdentity("job"), replace(PROFILE, rules=rules))
    pipeline.feed("log", loop("Fold {}/4").encode())
    assert (pipeline.incidents[0].severity, pipeline.incidents[0].labels) == (
        "critical",
        {"trial": "2"},
    )


def test_the_warnings_of_past_trials_end_when_the_run_is_forgotten():
    job = Told().write(loop("Fold {}/4"))
    assert [it.end_reason for _, it in job.pipeline.expire(job.now)] == ["expired"] * 2
