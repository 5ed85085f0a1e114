"""What people read."""

from dataclasses import replace

import pytest

from monitor.core.model import RunIdentity
from monitor.notify.notification import CurrentState
from monitor.notify.wording import clip, render
from tests.support.incidents import COLLAPSE, ended, incident, message, notice

KL = incident("k1", "kl_blowup", severity="warning", summary="KL rose to 9", symptom_of="a1")


def words(*notices):
    return render(message(*notices), None)


@pytest.mark.parametrize(
    ("incident", "heading"),
    [
        (notice(COLLAPSE), "🔴 Reward collapse (critical)"),
        (notice(COLLAPSE, reason="escalated"), "🔴 Reward collapse (now critical)"),
        (notice(KL, reason="escalated"), "🟠 KL blow-up (warning)"),
        (
            notice(KL, reason="escalated", previous="warning"),
            "🟠 KL blow-up (warning, as predicted)",
        ),
        (notice(COLLAPSE, reason="reminder"), "🔴 Reward collapse (still critical)"),
        (notice(replace(KL, predicted=True)), "🟠 KL blow-up (predicted)"),
        (notice(replace(KL, kind="custom", rule="hot_gpu")), "🟠 Rule hot_gpu (warning)"),
        (notice(ended(COLLAPSE)), "✅ Resolved: Reward collapse"),
        (notice(ended(COLLAPSE), KL), "🟠 Reward collapse is over, but not all is well"),
        (notice(ended(COLLAPSE), others=(KL,)), "🟠 Reward collapse is over, but not all is well"),
        (notice(ended(COLLAPSE, "superseded")), "⚪ Reward collapse closed, as the run restarted"),
        (notice(ended(KL, "withdrawn")), "⚪ KL blow-up is no longer predicted"),
        (notice(ended(KL, "expired")), "⚪ KL blow-up is no longer watched"),
    ],
)
def test_only_a_full_recovery_is_good_news(incident, heading):
    assert words(incident).heading == f"{heading} · ppo/train"


def test_the_worst_symptom_leads_and_the_others_are_listed_once():
    both = words(notice(KL, COLLAPSE))
    assert both.lines == [COLLAPSE.summary, "Also: KL rose to 9"]
    assert (both.advice, both.excerpt) == (list(COLLAPSE.advice), list(COLLAPSE.excerpt))


def test_an_ending_says_how_long_it_lasted_and_gives_no_advice():
    over = words(notice(ended(COLLAPSE)))
    assert over.facts == {"Until step": "390", "Open for": "10 min"}
    assert over.advice == over.excerpt == []


@pytest.mark.parametrize(
    ("summary", "added"),
    [
        ("Reward fell from 0.9 to -1.2 since step 201", []),
        ("It is -1.2 since step 201; it was 0.9.", []),
        ("Reward fell from 0.95 to -1.2 since step 2010", ["Since step", "Before → after"]),
        ("Reward fell from -0.9 to -1.2 since step 201", ["Before → after"]),
    ],
)
def test_the_onset_and_the_values_are_sent_once(summary, added):
    facts = words(notice(replace(COLLAPSE, summary=summary, step=None, checkpoint=None))).facts
    assert list(facts) == [*added, "To acknowledge"]


def test_an_escalation_does_not_pass_off_its_first_step_as_the_latest():
    assert words(notice(COLLAPSE, reason="escalated")).facts["First seen at step"] == "212"


def test_messages_give_the_current_value_beside_the_one_at_the_alert():
    current = CurrentState(values={COLLAPSE.key: ("Reward", 0.85, 400)})
    for reason in ("opened", "reminder", "escalated"):
        text = words(notice(COLLAPSE, reason=reason, current=current)).plain()
        assert "-1.2" in text
        assert "Now: Reward 0.85 at step 400" in text
    over = words(notice(ended(incident(summary="Reward fell")), current=current)).facts
    assert (over["At the alert"], over["Now"]) == ("-1.2", "Reward 0.85 at step 400")
    assert "Now" not in words(notice(ended(COLLAPSE, "superseded"), current=current)).facts
    fresh = CurrentState(values={COLLAPSE.key: ("Reward", -1.2, COLLAPSE.step)})
    assert "Now" not in words(notice(COLLAPSE, current=fresh)).facts


def test_a_crash_shows_its_error_before_the_advice():
    crash = words(notice(incident(kind="crash", signal=None))).plain()
    curve = words(notice(COLLAPSE)).plain()
    assert crash.index("Log: ") < crash.index("Try: ")
    assert curve.index("Try: ") < curve.index("Log: ")


def test_the_sparkline_shows_a_final_nan_and_no_flat_line():
    def spark(*values):
        return words(notice(replace(COLLAPSE, recent=values))).spark

    assert spark(*range(70), float("nan")).endswith("█!")
    assert spark(0.0, 0.0, 0.0) == spark(1.0) == spark() == ""


def test_a_digest_counts_each_alert_group_as_it_is_now_worst_first():
    runs = [RunIdentity(f"r{n}", {"cluster": "east", "job": str(n)}) for n in range(6)]
    crashes = [notice(incident(run.name, "crash", summary="OOM"), run=run) for run in runs[:5]]
    brief = [notice(update, run=runs[5]) for update in (COLLAPSE, ended(COLLAPSE))]
    digest = words(*brief, *crashes)
    assert digest.heading == "🔴 Digest: 5 runs in trouble, 1 incident over"
    assert digest.lines == [
        "🔴 Crash (critical): 5 runs",
        *(f"• r{n}: OOM" for n in range(3)),
        "✅ Resolved: Reward collapse: 1 run",
        f"• r5: {COLLAPSE.summary}",
        "🔴 Crash (critical), also: r3, r4",
    ]
    assert digest.labels == "cluster=east"


def test_a_few_like_alerts_keep_their_evidence_and_their_ack_commands():
    digest = words(*(notice(incident(f"id-{n}"), run=RunIdentity(f"r{n}")) for n in range(2)))
    assert (digest.excerpt, digest.advice) == (list(COLLAPSE.excerpt), list(COLLAPSE.advice))
    assert digest.facts == {"To acknowledge": "runvitals ack id-0; runvitals ack id-1"}


def test_a_digest_counts_a_run_once_and_names_what_is_still_open():
    twice = [notice(ended(incident(id, "throughput_drop"))) for id in "xy"]
    assert words(*twice, notice(ended(COLLAPSE), others=(KL,))).lines[:3] == [
        "🟠 Reward collapse is over, but not all is well: 1 run",
        "• ppo/train: KL rose to 9",
        "✅ Resolved: Throughput drop: 1 run",
    ]


def test_clipping_counts_as_the_services_do_and_splits_no_character():
    assert clip("😀" * 5, 6) == "😀😀…"
    assert clip("short", 5) == "short"


def test_a_long_summary_keeps_the_restart_at_its_end():
    summary = f"The job died ({'why ' * 70}). runvitals restarts it from /{'long/' * 30}ckpt"
    assert render(message(notice(replace(COLLAPSE, summary=summary))), None).lines[0] == summary
