"""The daemon's stop. It reads and sends first: the last lines are the crash, and time is short."""

import time

from monitor.daemon.console import log
from monitor.daemon.parts import DaemonParts
from monitor.daemon.runs import ending
from monitor.daemon.threads import in_thread

#: Messages that fail are tried again so often.
_RETRY_SECONDS = 2.5
#: The history gets so long.
_RECORD_SECONDS = 3.0
#: A stop may take so long, and saves until then. Slurm and Kubernetes kill after 30 seconds.
_STOP_SECONDS = 25.0


def finish(parts: DaemonParts, send_seconds: float) -> None:
    """Read every log to its end, try the messages for `send_seconds`, and save."""
    fleet, final = parts.fleet, parts.fleet.loaded.options.final_on_exit
    deadline = time.monotonic() + _STOP_SECONDS
    if final:
        parts.jobs.check_jobs(last=True)
    parts.intake.searching.finish(0.5, 0.5)
    unread = fleet.reading.finish(10, 10 if final else 0.5)
    fleet.reading.end_cycle()  # A backlog would take the processor from saving.
    for run in fleet.everything():
        if final and run not in unread:
            ending.end(run)
    send_until = time.monotonic() + send_seconds
    sender = in_thread(_send_and_save, parts, deadline, send_until)
    deadline = max(deadline, send_until + 1)
    # The state may be on a file system that hangs.
    while sender.is_alive() and time.monotonic() < deadline and fleet.saver.stuck_for() < 10:
        sender.join(0.2)
    if unsaved := sum(run.dirty for run in fleet.everything()):
        log.warning("%d run(s) were not saved; the next start reads their lines again", unsaved)
    if unread:
        log.warning("%d run(s) were not read to the end", len(unread))
    if unsent := sum(parts.outbox.senders.pending().values()):
        log.warning("%d message(s) could not be sent yet; the next start sends them", unsent)


def _send_and_save(parts: DaemonParts, deadline: float, send_until: float) -> None:
    fleet, senders = parts.fleet, parts.outbox.senders
    parts.inspector.wait()
    fleet.saver.save_urgent()
    senders.flush(0)  # Cut short any back-off, so that sending goes on while we save.
    recorder = in_thread(parts.historian.write, _RECORD_SECONDS, True)
    fleet.saver.save_changed(fleet.everything(), max(deadline - time.monotonic() - 2, 1))
    while not senders.flush(_RETRY_SECONDS) and time.monotonic() < send_until:
        pass
    senders.stop()
    recorder.join(_RECORD_SECONDS)
