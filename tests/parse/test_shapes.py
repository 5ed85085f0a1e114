import random

from monitor.parse.formats.text import masking


def test_both_ways_of_splitting_find_the_same_numbers():
    chance = random.Random(0)
    pieces = [*"0179..--++eE,,,a_ #@[\né", "000", "12"]
    for _ in range(300):
        lines = "".join(chance.choices(pieces, k=400)).encode() + b"\n"
        assert masking._split_few(lines) == masking._split_many(lines)
