"""Cron schedules, in local time."""

import datetime

from perch_lsp.errors import UsageError

NIGHTLY = "0 3 * * *"
_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def describe_schedule(schedule: str) -> str:
    """Put a schedule into words, as in "at 03:00 every day"."""
    from cronsim import CronSim, CronSimError

    try:
        words = CronSim(_NAMED.get(schedule.lower(), schedule), datetime.datetime.now()).explain()
    except (CronSimError, ValueError):
        return f"on the cron schedule {schedule}"
    return words[:1].lower() + words[1:]


def next_time(schedule: str, after: float) -> float:
    """Return the first scheduled time later than `after`."""
    from cronsim import CronSim, CronSimError

    start, problem = datetime.datetime.fromtimestamp(after), "that time never comes"
    try:
        for moment in CronSim(_NAMED.get(schedule.lower(), schedule), start):
            # When the clocks change, a time that occurs twice runs once, and a skipped one late.
            if moment.timestamp() > after:
                return moment.timestamp()
    except (CronSimError, ValueError) as error:
        problem = str(error).lower()
    raise UsageError(
        f"{schedule!r} is not a cron schedule: {problem}. Give minute, hour, day, month and "
        f'weekday in quotes, such as "{NIGHTLY}" for 03:00 each night.'
    )
