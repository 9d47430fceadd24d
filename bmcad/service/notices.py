"""Gathers what the node turns away, so that a series of a thousand images costs one write to the database."""

import threading
from collections import Counter

from bmcad.storage import turned_away
from bmcad.storage.store import Store
from bmcad.storage.turned_away import Notice

MOST_WAITING = 1000
"""Of different notices. A flood beyond it is counted, but not told apart."""


class Notices:
    def __init__(self, store: Store) -> None:
        self.store, self.lock = store, threading.Lock()
        self.waiting = Counter[Notice]()

    def add(self, notice: Notice) -> None:
        with self.lock:
            if len(self.waiting) >= MOST_WAITING and notice not in self.waiting:
                notice = Notice(notice.outcome, "others", "too many at once to list", "")
            self.waiting[notice] += 1

    def save(self) -> None:
        with self.lock:
            taken, self.waiting = self.waiting, Counter()
        if taken:
            with self.store.write() as transaction:
                turned_away.add(transaction, taken)
