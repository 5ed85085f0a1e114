"""What receivers hear under `run` of the job itself."""

import json

from tests.support.receivers import Slack


def test_each_finished_job_is_told_to_chat_and_not_to_a_webhook(jobs):
    with Slack() as slack:
        slack.gap = 0
        for count in (1, 2):
            job = jobs.start("steps(1, 100)", "--slack", slack.url)
            job.communicate(timeout=120)
            assert (job.returncode, len(slack.accepted)) == (0, count)
        assert "Finished · train" in slack.texts()[1]
        assert "Loss: final 1, best 1 at step 100" in slack.accepted[1].text
        assert "at least" not in slack.accepted[1].text
    assert jobs.webhook.requests == []


def test_a_command_gets_the_process_and_the_slurm_id(jobs):
    command = ["sh", "-c", "cat > part && mv part heard"]
    config = {"receivers": [{"type": "command", "command": command}], "slurm": False}
    (jobs.folder / "config.yaml").write_text(json.dumps(config))
    jobs.env["SLURM_JOB_ID"] = "77"
    code = "print(os.getpid()); steps(1, 50); steps(51, 60, float('nan')); wait_for('heard')"
    output, _ = jobs.start(code, "--config", "config.yaml").communicate(timeout=120)
    heard = json.loads((jobs.folder / "heard").read_text())
    assert (heard["pids"], heard["slurm_id"]) == ([int(output.split()[0])], "77")


def test_an_alert_that_new_steps_only_cut_short_leaves_no_green_tick(jobs):
    with Slack() as slack:
        slack.gap = 0
        code = "steps(1, 50); steps(51, 100, float('nan')); steps(1, 100); wait_for('told')"
        job = jobs.start(code, "--slack", slack.url)
        slack.wait(lambda: len(slack.accepted) > 1, 120)
        (jobs.folder / "told").touch()
        job.communicate(timeout=120)
        assert "⚪ Finished, but not all is well" in slack.texts()[-1]
        assert "Not recovered: Loss has been NaN" in slack.accepted[-1].text
