"""Courses for the rules alone: each exam is {lesion: long axis in mm, or an Observation}."""

import datetime as dt

from bmcad.rano.assess import assess
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Knowledge, Observation, Presence, Size, TimePoint

UNSEEN = Observation(Presence.NOT_IMAGED)


def day(number):
    return dt.date(2026, 1, 1) + dt.timedelta(number)


def seen(long, short=None, volume=None, slices=5, **more):
    size = Size(long, long if short is None else short, 0.5236 * long**3 if volume is None else volume, slices)
    return Observation(Presence.SEEN if long else Presence.ABSENT, size, **more)


def merged(host):
    return Observation(Presence.MERGED, merged_into=host)


def course(*exams, days=None, slice_mm=1.0, partial=(), criteria=None, **knowledge):
    time_points, known = [], {}
    for key, exam in enumerate(exams):
        known = dict.fromkeys(known, Observation()) | {
            n: v if isinstance(v, Observation) else seen(v) for n, v in exam.items()
        }
        time_points.append(TimePoint(key, day(days[key] if days else 60 * key), slice_mm, known, key in partial))
    return assess(time_points, Knowledge(**knowledge), criteria or Criteria())


def categories(*exams, by="diameter", **options):
    return " ".join(getattr(one.response, by) if one.response else "-" for one in course(*exams, **options))
