"""Prose is turned away unread, and no line of values goes with it."""

import itertools
import re

import pytest

from monitor.core.signals import SIGNALS
from monitor.parse import ParserConfig
from monitor.parse.formats.text.prose import is_prose
from monitor.parse.prefilter import Prefilter
from tests.support.logs import PARSER_CONFIG, read

SENTENCE = "so it is that the {} of this one was #"


@pytest.mark.parametrize(
    "line",
    [
        "If x = # and y = #, then the sum of both is #.",
        "Step #: multiply the # boxes by # to get the sum of all",
        "他买了#个苹果和#个橙子还有#个香蕉以及许多别的水果带回家去",
        "quartz marble # granite basalt # slate",
    ],
)
def test_prose(line):
    assert is_prose(line, PARSER_CONFIG)


@pytest.mark.parametrize(
    "line",
    [
        "The loss at the end of step # is #",
        "Finished with global step # after a while",
        "Done with step # in #s",
        "Epoch # is over, and so it goes on to the next",
        "worker it # done",
        "quartz_count: #, granite_share: #",
        "[#/#] quartz marble granite basalt",
        "it is now running at the rate of # img/s",
        "  mean #",
        "ValueError: it is not one of the shapes that we know",
        "Early stopping, as the best of them is in the past",
        "Namespace(about='a run of the model', max_steps=#, note='it is in a test')",
        "'it is the end of a string'},",
        "| the size of a batch | # |",
    ],
)
def test_no_prose(line):
    assert not is_prose(line, PARSER_CONFIG)


def test_every_name_of_a_signal_is_seen_in_a_sentence_however_it_is_joined():
    phrases = [words for words, role in PARSER_CONFIG.key_rules.phrases() if role in SIGNALS]
    assert len(phrases) > 300
    for words, joint in itertools.product(phrases, " _/"):
        key = "".join("#" if it.isdigit() else it for it in joint.join(words))
        assert not is_prose(SENTENCE.format(key), PARSER_CONFIG), key


def test_a_key_of_the_users_is_read_in_a_sentence():
    config = ParserConfig.load({"reward": "fitness"})
    log = "".join(f"step {n}: it is done, and so on; fitness={n / 8}\n" for n in range(9))
    assert read(log.encode(), config=config).values["reward"][-1] == 1


def test_a_prefilter_gives_its_items_in_order_whatever_the_case():
    prefilter = Prefilter((re.escape(text), text) for text in ["b (#)", "", "a.", "━", "z"])
    assert prefilter.find("A. ━ B (#)") == ["b (#)", "", "a.", "━"]
    assert prefilter.find("ab") == [""]
