"""A database with the transactions that the outbox expects of the store."""

import sqlite3
import threading
from contextlib import contextmanager


class Database:
    def __init__(self):
        self.connection = sqlite3.connect(":memory:", check_same_thread=False)
        self._lock = threading.Lock()

    @contextmanager
    def transaction(self):
        with self._lock, self.connection:
            yield self.connection

    def run(self, statement):
        with self.transaction() as db:
            return db.execute(statement).fetchall()
