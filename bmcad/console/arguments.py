"""What every page reads from a request."""

import datetime as dt
import re

from flask import abort, g, request
from werkzeug.routing import IntegerConverter

from bmcad.review.reader import parse_date
from bmcad.storage import exams
from bmcad.tracking.history import Exam

LARGEST_KEY = 10**12
LONGEST_SEARCH = 64
OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x20]*")
NO_SUCH_EXAM = "There is no such exam. Its patient may have been erased."


class KeyConverter(IntegerConverter):
    """A row's key in a path."""

    regex = r"\d{1,12}"


def key(text: str) -> int:
    """For the `type` of a form's field, which is None where this raises."""
    if not 0 <= int(text) < LARGEST_KEY:
        raise ValueError
    return int(text)


def page_number() -> int:
    return request.args.get("page", type=key) or 1


def words(name: str) -> str:
    return request.args.get(name, "").strip()[:LONGEST_SEARCH]


def date(name: str) -> dt.date | None:
    return parse_date(words(name)) if words(name) else None


def wants_json() -> bool:
    return request.accept_mimetypes.best == "application/json"


def own_path(address: str | None) -> str:
    """Never another site's."""
    return address if address and OWN_PATH.fullmatch(address) else f"{request.script_root}/"


def this_page() -> str:
    """For a form, the page that it stands on."""
    if "page" in g:
        return g.page
    if request.method == "POST":
        return own_path(request.form.get("back"))
    return request.script_root + request.full_path.removesuffix("?")


def exam_of(exam_id: int) -> Exam:
    with g.store.read() as transaction:
        return exams.get(transaction, exam_id) or abort(404, NO_SUCH_EXAM)


def analysed_exam(exam_id: int) -> Exam:
    exam = exam_of(exam_id)
    return exam if exam.facts else abort(404, f"That exam is not analysed: {exam.reason}.")
