"""The labelled runs.

The defaults were tuned on these logs, so the bounds leave slack: they stop a change that breaks a
detector, and let through a simpler rule that misses an odd run or two.
"""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.detection import fetch, replay, runs, score
from monitor.forecast import Forecaster
from tests.support.detection import DEFAULTS

AT_LEAST = {"caught": 59, "on time": 55}
AT_MOST = {"healthy alarmed": 3, "false alarms": 4, "tolerated": 20, "symptoms": 10, "repeats": 5}


@pytest.fixture(scope="module")
def corpus(shared):
    return replay.parse(runs.load([shared / "corpus"]))


def test_real_runs(corpus):
    total, disagreements = replay.tally(corpus, DEFAULTS, Forecaster.load())
    assert (total["incidents"], total["healthy"]) == (66, 90)
    worse = [name for name, least in AT_LEAST.items() if total[name] < least]
    worse += [name for name, most in AT_MOST.items() if total[name] > most]
    assert not worse, "\n".join([score.summary(total), *disagreements])


def test_the_deepspeed_chat_collapse(corpus):
    (run,) = (run for run in corpus if run.label["id"] == "core-deepspeed-chat")
    (alert,) = (it for it in run.incidents(DEFAULTS) if it.kind == "reward_collapse")
    assert 85 <= alert.onset_step <= 110
    assert (alert.step <= 116, alert.severity) == (True, "critical")


def test_made_up_cases_through_the_command(shared, runvitals):
    cases = runs.load([shared / "cases"])
    total = score.score(cases, score.scan(runvitals, cases), verbose=True)
    assert total["on time"] == total["incidents"] == 12
    assert total["false alarms"] == total["repeats"] == 0


def test_fetched_logs_lie_where_the_scorer_looks(tmp_path):
    served, missing = [label for label in runs.labels() if label.get("source", {}).get("repo")][:2]
    source = tmp_path.joinpath(*(served["source"][key] for key in ("repo", "commit", "path")))
    source.parent.mkdir(parents=True)
    source.write_bytes(b"step 1 loss 2\n")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        (fault,) = fetch.fetch([served, missing], tmp_path / "logs", address)
        server.shutdown()
    assert fault.startswith(missing["id"])
    (run,) = runs.load([tmp_path / "logs"])
    assert (run.label, run.read()) == (served, b"step 1 loss 2\n")
