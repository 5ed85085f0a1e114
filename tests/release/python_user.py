"""A program that uses the documented Python interface, and prints what it finds as JSON."""

import inspect
import json
from pathlib import Path

import monitor
from monitor.errors import UserError
from monitor.forecast import Forecaster


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name, "default": repr(each.default)}
        for each in inspect.signature(function).parameters.values()
    ]


def attributes(value, data):
    """The attributes of an object that its JSON `data` names, which are the documented ones."""
    if isinstance(data, dict):
        read = value.get if isinstance(value, dict) else lambda name: getattr(value, name)
        return {
            name: attributes(read(name), each) for name, each in data.items() if known(value, name)
        }
    if isinstance(data, list):
        return [attributes(*pair) for pair in zip(value, data, strict=True)]
    return value


def known(value, name):
    return name in value if isinstance(value, dict) else hasattr(value, name)


def raised(call):
    try:
        call()
    except Exception as error:
        return {kind.__name__: isinstance(error, kind) or None for kind in (UserError, ValueError)}
    return {}


report = monitor.scan(["logs", Path("missing.log")], config=None, rules=None, series=True)
band = Forecaster.load().predict(range(20), horizon=4, quantiles=(0.1, 0.9))
found = {
    "signatures": {
        "scan": parameters(monitor.scan),
        "load": parameters(Forecaster.load),
        "predict": parameters(Forecaster.load().predict),
    },
    "report": attributes(report, report.to_json()),
    "json": report.to_json(),
    "version": monitor.__version__,
    "facts": {
        "alerts": sorted(each.kind for each in report.alerts),
        "one path": [run.run for run in monitor.scan("logs/crashed/train.log").runs],
        "band": [type(band).__name__, band.dtype.name, band.shape],
        "bad config": raised(lambda: monitor.scan("logs", config="missing.yaml")),
        "bad model": raised(lambda: Forecaster.load("missing.npz")),
        "short history": raised(lambda: Forecaster.load().predict([1.0])),
    },
}
print(json.dumps(found))
