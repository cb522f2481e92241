"""Expected failures. Each message is one line that names the cause and the remedy."""


class GsmlocError(Exception):
    """Base of every failure that the launcher reports without a traceback."""


class InputError(GsmlocError, ValueError):
    """A file, scan, name or option is wrong: correct it and try again."""


class SiteError(GsmlocError):
    """A site is missing, damaged, read-only or not ready for what was asked."""


class NewerFormatError(SiteError):
    """A later release of gsmloc wrote this file."""

    def __init__(self, where: str, found: int, supported: int) -> None:
        super().__init__(
            f"{where} has format {found}, but this gsmloc reads up to {supported}; upgrade gsmloc"
        )


class PluginError(GsmlocError):
    """A plugin is broken, clashes with another or breaks its contract."""


class ScannerError(GsmlocError, OSError):
    """A receiver cannot be opened, or failed in use."""


class ScannerTimeoutError(ScannerError, TimeoutError):
    """A receiver did not answer in time."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
