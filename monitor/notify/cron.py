"""Cron expressions, with the meaning that cron gives them where APScheduler's own differs."""

from datetime import UTC, datetime
from typing import Any

#: Cron counts from Sunday, which is 7 too. APScheduler counts from Monday.
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")
_EXPECTED = 'expected minute, hour, day, month and weekday as for cron, such as "0 8 * * *"'


def cron_trigger(expression: str) -> Any:
    """In the local time zone. Raises `ValueError` if it is wrong, or names no time to come."""
    from apscheduler.triggers.combining import OrTrigger
    from apscheduler.triggers.cron import CronTrigger

    try:
        minute, hour, day, month, weekday = expression.lower().split()
        days = {"day": day, "day_of_week": ",".join(map(_named, weekday.split(",")))}
        # If both are restricted, either will do.
        ways = [days] if "*" in day[0] + weekday[0] else [{key: days[key]} for key in days]
        trigger = OrTrigger(
            [CronTrigger(minute=minute, hour=hour, month=month, **it) for it in ways]
        )
    except ValueError:
        raise ValueError(_EXPECTED) from None
    if not trigger.get_next_fire_time(None, datetime.now(UTC)):
        raise ValueError("that day never comes")
    return trigger


def _named(weekdays: str) -> str:
    """`1-5` is `mon,tue,wed,thu,fri`."""
    span, _, step = weekdays.replace("*", "0-6").partition("/")
    ends = [int(it) if it.isdecimal() else _DAYS.index(it) for it in span.split("-", 1)]
    last = ends[-1] or 7 * bool(ends[0])
    return ",".join(_DAYS[ends[0] : last + 1 : int(step or 1)]) if last < len(_DAYS) else ""
