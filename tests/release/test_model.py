"""A release's model file gives the same forecasts in today's code."""

import json
import shutil

import numpy as np

from tests.release import logs

PROGRAM = """
import json, math
from monitor.forecast import Forecaster
model = Forecaster.load("model.npz")
curve = [math.log(n + 1) + math.sin(n * n) / 5 for n in range(400)]
bands = [model.predict(curve[:size], 256, (0.02, 0.1, 0.5, 0.9)) for size in (8, 50, 400)]
print(json.dumps([band.tolist() for band in bands]))
"""


def test_the_released_model_forecasts_the_same(both, release):
    (model,) = release.packages.rglob("*.npz")

    def forecasts(build, folder):
        shutil.copy(model, folder / "model.npz")
        (folder / "config.yaml").write_text("forecaster: {model: model.npz}")
        logs.append(folder, "a", logs.healthy())
        done = build.runvitals("scan", "logs", "--json", "--config", "config.yaml", cwd=folder)
        (run,) = json.loads(done.stdout)["runs"]
        intervals = {name: signal["forecast"] for name, signal in run["signals"].items()}
        return json.loads(build.python("-c", PROGRAM, cwd=folder)), intervals

    (predicted, intervals), (predicted_today, intervals_today) = both(forecasts)
    np.testing.assert_allclose(predicted_today, predicted, rtol=1e-4, atol=1e-6)
    assert intervals["reward"]
    for name, interval in intervals.items():
        for key, values in (interval or {}).items():
            np.testing.assert_allclose(intervals_today[name][key], values, rtol=1e-4, err_msg=name)
