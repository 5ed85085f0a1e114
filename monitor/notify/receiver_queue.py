"""One receiver's queue of notifications: which goes next, and when. Time is passed in."""

import logging
import math
import random
from collections import Counter, deque
from collections.abc import Iterable
from itertools import islice

from monitor.notify.notification import Notice, Notification, notification_id
from monitor.notify.receivers.base import DeliveryError, RateLimit
from monitor.notify.table import Table

OUTCOMES = ("sent", "retried", "failed")
MAX_QUEUED = 10_000
GIVE_UP_SECONDS = 3 * 86400
#: One that is older at a start is still tried for so long, since the clock may be what is wrong.
LAST_CHANCE_SECONDS = 600
FIRST_BACK_OFF, LONGEST_BACK_OFF = 0.5, 60.0
#: More messages than this in the queue become a digest.
DIGEST_ABOVE = 5
#: This many messages within a rate limit's window are a burst, in which digests get time to fill.
BURST = 10
#: Time raises these kinds, unless the job is known to be dead, and runs learn the time each second.
_TIMED, _TICK_SECONDS = ("stall", "crash", "blind"), 1.0
#: What one poll has read is saved within this time.
_SAVE_SECONDS = 0.25

log = logging.getLogger("monitor.notify")


class ReceiverQueue:
    def __init__(self, name: str) -> None:
        self.name = name
        self.notifications: Table[int, Notification] = Table()  #: By position, oldest first.
        self.counts: Counter[str] = Counter()
        self.failure: str | None = None  #: Why the latest attempt failed.
        #: The first message may have arrived already, so it must go out again as it is.
        self.head_tried = False
        self.finish_by = math.inf  #: When the queue should be empty, if we are about to exit.
        self._give_up_at: dict[int, float] = {}
        self._held_until: dict[int, float] = {}
        self._failures = 0
        self._back_off_until = self._pause_until = 0.0
        self._sent_at: deque[float] = deque(maxlen=BURST)

    def append(
        self, position: int, notification: Notification, now: float = 0.0, poll: float = 0.0
    ) -> None:
        """It waits for what the next `poll`, so many seconds away, finds in other runs."""
        self.notifications.put(position, notification)
        if poll and (incidents := notification.notices[0].incidents):
            timed = all(each.kind in _TIMED and not each.certain for each in incidents)
            wait = _TICK_SECONDS if timed else min(poll, _TICK_SECONDS)
            self._held_until[position] = now + wait + _SAVE_SECONDS
        if len(self.notifications) > MAX_QUEUED:
            self._drop(list(islice(self.notifications, 1, 2)), "too many are waiting")

    def drop_stale(self, wall_time: float, now: float) -> None:
        """The wall clock tells the age of a message once, when it is new or has been loaded."""
        self._give_up_at = {
            position: self._give_up_at.get(position) or now + _time_left(notification, wall_time)
            for position, notification in self.notifications.items()
        }
        self._held_until = {position: at for position, at in self._held_until.items() if at > now}
        stale = [position for position, at in self._give_up_at.items() if at < now]
        self._drop(stale, f"not delivered in {GIVE_UP_SECONDS // 86400} days")

    def reset_back_off(self) -> None:
        """Cut our own back-off short. What the service asked for still holds."""
        self._back_off_until, self._failures = 0.0, 0

    def wait(self, rate_limit: RateLimit, now: float) -> float:
        """Seconds until the next message may go."""
        due = max(self._back_off_until, self._pause_until)
        if self.finish_by == math.inf and not self.head_tried and rate_limit.gather:
            due = max(due, self._held_until.get(next(iter(self.notifications)), 0.0))
            if self._in_burst(rate_limit, now) and (
                rate_limit.strict
                or len(self.notifications)
                == len(self._mergeable(self.notifications, rate_limit))
                < rate_limit.digest
            ):
                due = max(due, self._sent_at[-1] + rate_limit.gather)
        return due - now

    def take(self, rate_limit: RateLimit, now: float) -> tuple[int, Notification]:
        """The message to send now. A digest replaces its parts for good, so that its id lasts."""
        position, waiting = next(iter(self.notifications)), len(self.notifications)
        too_slow = rate_limit.gap and now + (waiting - 1) * rate_limit.gap > self.finish_by
        crowded = too_slow or waiting > DIGEST_ABOVE or self._in_burst(rate_limit, now)
        keys = self._mergeable(self.notifications if crowded else self._alike(), rate_limit)
        if len(keys) > 1 and not self.head_tried:
            parts = [self.notifications[key] for key in keys]
            notices = tuple(notice for part in parts for notice in part.notices)
            key = notification_id(*(part.id for part in parts))
            self.notifications.put(position, Notification(key, self.name, notices))
            self._give_up_at[position] = self._give_up_at.get(keys[-1], now + GIVE_UP_SECONDS)
            self.notifications.remove(*keys[1:])
        self.head_tried = True
        return position, self.notifications[position]

    def finish(
        self, position: int, result: DeliveryError | float, rate_limit: RateLimit, now: float
    ) -> str:
        """Take note of an attempt's failure, or the pause that it asks for. Gives the outcome."""
        if not isinstance(result, DeliveryError):
            if self.failure:
                log.info("receiver %s works again", self.name)
            outcome, pause, self.failure = "sent", result, None
            self._sent_at.append(now)
        else:
            outcome, pause = "retried" if result.retry else "failed", result.wait
            # An outage is logged at its 1st, 2nd, 4th, 8th... failure.
            if not result.retry or not self._failures & (self._failures + 1):
                then = "will try again" if result.retry else "the message is not sent again"
                log.warning("receiver %s: %s; %s", self.name, result, then)
            self.failure = str(result)
        self.counts[outcome] += 1
        self._pause_until = now + max(pause, rate_limit.gap)
        if outcome == "retried":
            longest = min(FIRST_BACK_OFF * 2 ** min(self._failures, 16), LONGEST_BACK_OFF)
            self._back_off_until = now + longest * random.uniform(0.7, 1)
            self._failures += 1
        else:
            self.notifications.remove(position)
            self._failures, self.head_tried = 0, False
        return outcome

    def _in_burst(self, rate_limit: RateLimit, now: float) -> bool:
        return len(self._sent_at) == BURST and now - self._sent_at[0] < rate_limit.window

    def _alike(self) -> list[int]:
        """The first message, and the next of each other run if it tells of the same kind."""
        next_of_run: dict[str, tuple[int, set[tuple[str, bool]]]] = {}
        for position, notification in self.notifications.items():
            notice = notification.notices[0]
            kinds = {(each.kind, each.active) for each in notice.incidents}
            next_of_run.setdefault(notice.run.name, (position, kinds))
        (first, wanted), *others = next_of_run.values()
        return [first, *(position for position, kinds in others if kinds & wanted)]

    def _mergeable(self, positions: Iterable[int], rate_limit: RateLimit) -> list[int]:
        """The first of them that fit in one.

        A long one goes alone. A machine gets each alert once, to keep the order.
        """
        keys: list[int] = []
        notices: list[Notice] = []
        alerts: set[tuple[str, str]] = set()
        for key in positions:
            more = self.notifications[key].notices
            these = {(notice.run.name, each.key) for notice in more for each in notice.incidents}
            notices += more
            is_full = len(notices) > rate_limit.digest or notices[0].is_long or notices[-1].is_long
            if is_full or (these & alerts and not rate_limit.for_people):
                break
            alerts |= these
            keys.append(key)
        return keys

    def _drop(self, positions: list[int], why: str) -> None:
        if positions:
            if self.counts["failed"] % 1000 == 0 or len(self.notifications) <= MAX_QUEUED:
                log.warning("receiver %s: dropping messages: %s", self.name, why)
            self.counts["failed"] += len(positions)
            self.notifications.remove(*positions)


def _time_left(notification: Notification, wall_time: float) -> float:
    age = max(wall_time - notification.notices[-1].at, 0.0)
    return max(GIVE_UP_SECONDS - age, LAST_CHANCE_SECONDS)
