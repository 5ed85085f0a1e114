"""The errors that users see."""

NO_SUCH_RUN = "no run has that name; `runvitals status` lists them"


class UserError(Exception):
    """A fault in what the user gave us. Its text is one line that names the cause."""


class UnknownIdError(UserError):
    """No run, alert or mute has that name or id."""
