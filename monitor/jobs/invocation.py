"""How and where a job was started, as an alert may show it."""

import socket
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import psutil

from monitor.core.fallback import fallback
from monitor.core.redaction import redact_command, without_tokens
from monitor.jobs.gpu_count import count_gpus
from monitor.jobs.slurm import SlurmJob


class Invocation(NamedTuple):
    """It is stored, and holds no secret. What is not known is empty."""

    command: Sequence[str] = ()
    host: str = ""
    output: str = ""  #: The file that gets the output of `run`.
    folder: str = ""  #: Its working folder.
    gpus: int | None = None
    resume_with: Sequence[str] = ()  #: The arguments that make it go on from a checkpoint.
    run_options: Sequence[str] | None = None  #: Those of `runvitals run`, if that started it.

    @staticmethod
    def here(
        command: Sequence[str], folder: str, variables: Mapping[str, str], output: str = ""
    ) -> "Invocation":
        host, gpus = socket.gethostname(), count_gpus(command, variables)
        return Invocation(redact_command(command), host, output, without_tokens(folder), gpus)

    @staticmethod
    @fallback(None, psutil.Error)
    def of_process(pid: int) -> "Invocation":
        """Another user's process shows only its command."""
        process = psutil.Process(pid)
        known = process.as_dict(["cwd", "environ"])
        return Invocation.here(process.cmdline(), known["cwd"] or "", known["environ"] or {})

    def in_slurm(self, job: SlurmJob) -> "Invocation":
        """With what Slurm knows. A job that was not seen is started again by its script."""
        is_batch = job.script and not self.command
        return self._replace(
            command=["sbatch", *redact_command(job.script.split())] if is_batch else self.command,
            folder=without_tokens(job.folder) if is_batch else self.folder,
            host=job.nodes or self.host,
            gpus=job.gpus or self.gpus,
        )
