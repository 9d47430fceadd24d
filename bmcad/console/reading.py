"""The reading list, and the way from one exam on it to the next."""

from dataclasses import replace

from flask import Blueprint, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from bmcad.console import arguments
from bmcad.rano.model import Category
from bmcad.review import sign_off
from bmcad.storage import reading_list, turned_away, unfinished
from bmcad.storage.encoding import from_json, to_json
from bmcad.storage.reading_list import TO_READ, Filters
from bmcad.storage.states import ReadingState

pages = Blueprint("reading", __name__)
TABS = {"to read": TO_READ, **{state.value: (state,) for state in ReadingState}, "all": ()}


@pages.get("/")
def exams() -> ResponseReturnValue:
    search = arguments.words("q")
    tab = arguments.words("state") if arguments.words("state") in TABS else "all" if search else "to read"
    filters = Filters(
        states=TABS[tab],
        category=arguments.words("category"),
        since=arguments.date("since"),
        until=arguments.date("until"),
        search=search,
        newest_first=arguments.words("order") == "newest",
    )
    session["filters"] = to_json(replace(filters, search=""))
    with g.store.read() as transaction:
        page = reading_list.page(transaction, filters, arguments.page_number())
        counts = {} if search else reading_list.counts(transaction)
        is_searched = search and page.number == 1
        studies = unfinished.found(transaction, search).rows if is_searched else []
        notices = turned_away.page(transaction, search, 1).rows if is_searched else []
    tabs = {name: sum(counts.get(state, 0) for state in states or counts) for name, states in TABS.items()}
    return render_template(
        "reading_list.html", page=page, tabs=tabs, tab=tab, categories=list(Category), studies=studies, notices=notices
    )


@pages.post("/exams/<key:exam_id>/agree")
def agree(exam_id: int) -> ResponseReturnValue:
    exam = arguments.exam_of(exam_id)
    sign_off.agree(g.store, exam, request.form.get("revision", -1, type=arguments.key), g.user.name)
    flash("The previous exam is reviewed.")
    return after(exam_id)


@pages.get("/exams/<key:exam_id>/next")
def after(exam_id: int) -> ResponseReturnValue:
    """The first other exam that is unread or held, under the filters that the list last had."""
    filters = from_json(Filters, session.get("filters", {}))
    filters = replace(filters, states=(ReadingState.UNREAD, ReadingState.HELD))
    with g.store.read() as transaction:
        following = reading_list.first(transaction, filters, other_than=exam_id)
    if following is None:
        flash("Nothing else is waiting to be read.")
        return redirect(url_for(".exams"))
    return redirect(url_for("viewer.exam", exam_id=following))
