"""The one exception that commands show without a traceback."""


class UserError(Exception):
    """An error that the user can fix. The message names the cause and the remedy, in one or two lines."""
