from datetime import date, datetime, time, timedelta

LONGEST_GAP_DAYS = 41 * 366


def next_run(schedule: str, after: datetime) -> datetime | None:
    minutes, hours, days, months, weekdays = schedule.split()
    times = [time(hour, minute) for hour in sorted(_values(hours, 0, 23)) for minute in sorted(_values(minutes, 0, 59))]
    combine = all if "*" in (days, weekdays) else any
    allowed = _values(days, 1, 31), _values(weekdays, 0, 6)
    allowed_months = _values(months, 1, 12)
    for day in (after.date() + timedelta(ahead) for ahead in range(LONGEST_GAP_DAYS)):
        if day.month in allowed_months and combine(map(set.intersection, _names(day), allowed)):
            for moment in (datetime.combine(day, each) for each in times):
                if moment > after:
                    return moment
    return None


def _names(day: date) -> tuple[set, set]:
    """What would match this day in each of the two day fields."""
    weekday, is_last = day.isoweekday() % 7, (day + timedelta(1)).day == 1
    return {day.day, "L"} if is_last else {day.day}, {weekday, f"{weekday}#{(day.day + 6) // 7}"}


def _values(field: str, least: int, most: int) -> set:
    values, size = set(), most - least + 1
    for item in field.split(","):
        if item == "L" or "#" in item:
            values.add(item)
            continue
        span, _, step = item.replace("*", f"{least}-{most}").partition("/")
        first, _, last = span.partition("-")
        start, end = int(first), int(last or (most if step else first))
        values |= {
            least + (start - least + ahead) % size for ahead in range(0, (end - start) % size + 1, int(step or 1))
        }
    return values
