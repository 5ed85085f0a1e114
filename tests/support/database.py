"""The daemon's state, in memory."""

from monitor.daemon.storage.state import StateStore


class Database(StateStore):
    def __init__(self):
        super().__init__(None)

    def run(self, statement):
        with self.transaction() as db:
            return db.execute(statement).fetchall()
