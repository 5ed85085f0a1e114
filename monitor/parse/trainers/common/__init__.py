"""What Python, torch, launchers and schedulers say, whatever the trainer."""

import re

from monitor.parse.trainers.common import checkpoints, endings, errors, scaler

#: In order: the first that matches a line has it.
EVENT_PATTERNS = (
    *errors.PATTERNS,
    *endings.PATTERNS,
    *checkpoints.LOOKALIKES,
    *scaler.PATTERNS,
    checkpoints.SAVED,
    errors.EXCEPTION,
    errors.LOGGED_EXCEPTION,
)

#: Lines that quote source code or shell commands say nothing of their own.
QUOTED_CODE = re.compile(r'^ *+(?:File "|raise |print\(|logg\w{1,8}\.\w{1,9}\(|\+{1,3} \w)')
