"""Whatever the order of changes and however they are batched, receivers end up with the truth."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from monitor.notify.notification_log import NotificationLog
from tests.support.incidents import RUN, configured, ended, incident


@st.composite
def batches(draw):
    """The lives of up to four incidents, some of them symptoms, interleaved and cut in pieces."""
    lives = []
    for number in range(draw(st.integers(1, 4))):
        cause = draw(st.sampled_from([None, "i0"])) if number else None
        first = incident(f"i{number}", symptom_of=cause, severity="warning", predicted=True)
        real = replace(first, predicted=False)
        stages = [replace(first, severity="info"), first, real, replace(real, severity="critical")]
        life = [stages[i] for i in sorted(draw(st.sets(st.integers(0, 3), min_size=1)))]
        lives.append([*life, ended(life[-1])])
    pieces = [[]]
    while lives := [life for life in lives if life]:
        pieces[-1].append(lives[draw(st.integers(0, len(lives) - 1))].pop(0))
        pieces += [[]] * draw(st.booleans())
    return pieces


@given(batches(), st.booleans())
def test_a_receiver_believes_in_trouble_exactly_while_there_is_some(pieces, merge):
    log = NotificationLog()
    log.receivers = [configured("webhook", url="http://127.0.0.1:1", merge_symptoms=merge)]
    believed, actual, ids = {}, {}, []
    for piece in pieces:
        for message in log.record(RUN, piece, 0):
            ids.append(message.id)
            for sent in message.notices[0].incidents:
                assert sent.active or believed[sent.id]
                believed[sent.id] = sent.active
        actual |= {update.id: update.active for update in piece if update.is_alert}
        assert any(believed.values()) == any(actual.values())
        assert merge or believed == actual
        assert log.review(0, (), ()) == []
    assert len(set(ids)) == len(ids)
    assert not log.groups
    assert log.record(RUN, [update for piece in pieces for update in piece], 0) == []
