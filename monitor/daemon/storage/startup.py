"""Opening the state at start-up."""

import itertools
import os
import sqlite3

from monitor.core.naming import STDIN
from monitor.daemon.console import log
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.runs.stored_run import RunRow, StoredRun
from monitor.daemon.storage.state import (
    StateInUseError,
    StateStore,
    StateUnwritableError,
    default_folder,
    sweep,
)
from monitor.daemon.threads import in_thread
from monitor.notify.outbox import Outbox


def open_state(loaded: LoadedConfig) -> tuple[StateStore, Outbox, list[tuple[RunRow, StoredRun]]]:
    """The store, the outbox with what it still owes, and the stored runs."""
    store = _open_store(loaded)
    try:
        return _load(store, loaded)
    except sqlite3.OperationalError as error:
        store.use_memory(str(error))
    except (sqlite3.DatabaseError, ValueError) as error:
        store.set_aside(str(error).partition("\n")[0])  # pydantic goes on to quote the row.
    return _load(store, loaded)


def _load(
    store: StateStore, loaded: LoadedConfig
) -> tuple[StateStore, Outbox, list[tuple[RunRow, StoredRun]]]:
    config = loaded.config
    store.resume_clock()
    stored = [(row, StoredRun.decode(row.data)) for row in store.rows()]
    outbox = Outbox(config.receivers, config.mutes, config.external_url, store.transaction)
    return store, outbox, stored


def _open_store(loaded: LoadedConfig) -> StateStore:
    config, options = loaded.config, loaded.options
    if config.state_dir:
        try:
            return StateStore(config.state_dir)
        except (StateInUseError, StateUnwritableError) as error:
            if not options.own_job:
                raise
            log.warning("%s; it is kept in memory", str(error).partition(";")[0])
            return StateStore(None)
    # The config's own paths are left out, so that editing them does not lose the state.
    watched = [os.path.abspath(os.path.expanduser(path)) for path in options.paths]
    if loaded.file and (config.runs or not watched):
        watched.append(os.path.abspath(loaded.file))
    # Two jobs may each pipe into a daemon of their own, and `-` does not tell them apart.
    piped = any(path == STDIN or path.startswith("/dev/") for path in options.paths)
    if piped and options.name:
        watched.append(options.name)
    for slot in itertools.count():
        try:
            folder = default_folder(config.instance, [*watched, "." * slot])
            store = StateStore(folder)
            in_thread(sweep, folder.parent)
            return store
        except StateInUseError:
            if not piped:
                raise
        except StateUnwritableError as error:
            log.warning("%s; nothing survives a restart unless you give a --state-dir", error)
            break
    return StateStore(None)
