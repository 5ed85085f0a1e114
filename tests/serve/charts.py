"""Runs to draw, and a reader's hands on their charts."""

import json
import math
from urllib.parse import parse_qs, urlsplit

from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder

from monitor.core.model import RunIdentity
from monitor.forecast import Forecaster
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.support.detection import DEFAULTS
from tests.support.logs import PARSER_CONFIG


def collapsing(step):
    """What a run logs at a step. Its reward collapses at 1,737."""
    noise = math.sin(step * step)
    return {
        "step": step,
        "loss": round(10.8 + noise / 20, 4),
        "reward": round((0.8 if step < 1737 else 0.05) + noise / 50, 5),
        "kl": round(0.02 + math.cos(step * step) / 500, 6),
        "mfu": round(0.41 + noise / 100, 4),
    } | ({"eval_reward": 0.7} if step % 500 == 0 else {})


def log_text(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def watched(rows, forecasts=False):
    """The report that a daemon gives of these rows."""
    profile = Profile(PARSER_CONFIG, DEFAULTS, Forecaster.load() if forecasts else None)
    pipeline = Pipeline(RunIdentity("run"), profile)
    for at in range(0, len(rows), 50):
        pipeline.feed("log.jsonl", log_text(rows[at : at + 50]).encode())
    return pipeline.report(points=True)


class Charts:
    """The group of charts within an element of a page."""

    def __init__(self, page, within="main"):
        self.page, self.within = page, within

    def each(self, selector, expression="e.textContent"):
        return self.page.each(f"{self.within} {selector}", expression)

    def find(self, selector):
        return self.page.find(f"{self.within} {selector}")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    @property
    def range(self):
        return [int(text.replace(",", "")) for text in self.each(".tools input", "e.value")]

    @property
    def address(self):
        return parse_qs(urlsplit(self.page.browser.current_url).query)

    @property
    def readings(self):
        """By signal: the value, and the note below it."""
        texts = (
            "[e.dataset.signal, ...['output', '.where'].map(s => e.querySelector(s).textContent)]"
        )
        return {name: (value, note) for name, value, note in self.each("figure", texts)}

    def place(self, signal, step, down=0.5):
        """Where a step is in the window, `down` from the top of its chart."""
        figure = f"[data-signal='{signal}']"
        self.each(figure, "e.scrollIntoView({block: 'nearest'})")
        (axis,), (first, last) = self.boxes(f"{figure} .axis"), self.range
        (height,) = self.each(f"{figure} .plot", "e.clientHeight")
        x = axis["left"] + axis["width"] * (step - first) / (last - first)
        return round(x), round(axis["top"] - height * (1 - down))

    def point(self, signal, step, down=0.5):
        actions = ActionBuilder(self.page.browser, duration=0)
        actions.pointer_action.move_to_location(*self.place(signal, step, down))
        actions.perform()

    def drag(self, signal, *strokes, kind="mouse"):
        """Each stroke is a pointer that goes from one step to another, all at the same time."""
        actions = ActionBuilder(self.page.browser, duration=0)
        for number, stroke in enumerate(strokes):
            name = "mouse" if kind == "mouse" else f"finger{number}"
            pointer = (
                actions.pointer_inputs[0]
                if kind == "mouse"
                else actions.add_pointer_input(kind, name)
            )
            (x, y), (end, _) = (self.place(signal, step) for step in stroke)
            pointer.create_pointer_move(0, x, y, "viewport")
            pointer.create_pointer_down(button=0)
            for to in sorted({(x + end) // 2, end} - {x}, key=lambda to: abs(to - x)):
                pointer.create_pointer_move(0, to, y, "viewport")
            pointer.create_pointer_up(0)
        actions.perform()

    def press(self, *keys):
        ActionChains(self.page.browser, duration=0).send_keys(*keys).perform()
