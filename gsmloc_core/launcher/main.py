"""The `gsmloc` command: gathers the commands, and turns expected failures into one line."""

from __future__ import annotations

import errno
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from gsmloc_core.basics.errors import GsmlocError, PluginError
from gsmloc_core.basics.names import suggestion
from gsmloc_core.launcher.arguments import registry
from gsmloc_core.launcher.output import say
from gsmloc_core.plugin.registry import Entry

COMMANDS = {
    "init": "init:init",
    "devices": "plugins:devices",
    "scan": "scan:scan",
    "survey": "survey:survey",
    "import": "importing:import_files",
    "train": "train:train",
    "track": "track:track",
    "evaluate": "evaluate:evaluate",
    "pack": "pack:pack",
    "info": "info:info",
    "models": "models:models",
    "rollback": "models:rollback",
    "zones": "zones:zones",
    "plugins": "plugins:plugins",
    "new-plugin": "new_plugin:new_plugin",
}
RAISE_ERRORS = "GSMLOC_RAISE_ERRORS"

_REMEDIES = {
    errno.ENOENT: "check the path",
    errno.EACCES: "check the permissions",
    errno.ENOSPC: "free some space and try again",
    errno.EISDIR: "name a file",
}

log = logging.getLogger("gsmloc")


def main() -> None:
    # Our matrices are small, and idle BLAS threads spin on the cores that parse the input.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    _end_as_on_ctrl_c()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.exit(run())


def _end_as_on_ctrl_c() -> None:
    """When stopped or hung up on, release the receivers and finish the files."""
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def hang_up(*_: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The shell and the terminal each send one.
        for descriptor in terminals:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Under nohup it is ignored already, and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, hang_up)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status."""
    log.handlers, log.propagate = [_Remarks()], False
    log.setLevel(logging.INFO)
    words = sys.argv[1:] if arguments is None else list(arguments)
    try:
        app = build_app(words[0] if words and not words[0].startswith("-") else None)
        status = app(arguments if words else ["--help"], "gsmloc", standalone_mode=False)
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (GsmlocError, OSError, MemoryError, typer.TyperException) as error:
        if os.environ.get(RAISE_ERRORS):
            raise
        say("gsmloc: " + " ".join(_explained(error).splitlines()))
        return getattr(error, "exit_code", 1)
    finally:
        log.handlers, log.propagate = [], True
    return status if isinstance(status, int) else 0


def build_app(only: str | None = None) -> typer.Typer:
    """The launcher with one command, which is quicker, or with all."""
    app = typer.Typer(
        help="Tell which room a receiver is in, from the radio signals already around it.",
        epilog="New here? Try `gsmloc demo`.",
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_options)
    names = list(dict.fromkeys([*COMMANDS, *registry().names("command")]))
    if only and only not in names:
        raise typer.TyperException(f"no command {only!r}; {suggestion(only, names)}")
    for name in [only] if only else names:
        try:
            command = _command(name)
        except PluginError as error:
            if only:
                raise
            log.warning("%s", error)
            continue
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _command(name: str) -> Any:
    if name not in COMMANDS:
        return registry().load("command", name)
    if name in registry().names("command"):
        plugin = registry().entry("command", name).plugin
        log.warning("gsmloc_core and %s both register the command %r; using ours", plugin, name)
    return Entry("command", name, f"{__package__}.{COMMANDS[name]}", "", "gsmloc_core").load()


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gsmloc {version('gsmloc')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Options that come before a command."""


def _explained(error: BaseException) -> str:
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        message = error.format_message()
        return f"{message.rstrip('.')}; see `{context.command_path} --help`" if context else message
    if isinstance(error, MemoryError):
        return "out of memory; use fewer scans or channels"
    if isinstance(error, OSError) and not isinstance(error, GsmlocError) and error.strerror:
        parts = [error.filename and f"{error.filename}: ", error.strerror.lower()]
        remedy = _REMEDIES.get(error.errno or 0)
        return "".join(filter(None, [*parts, remedy and f"; {remedy}"]))
    return str(error)


class _Remarks(logging.Handler):
    """Looks standard error up each time, since a live view replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        say("warning: " * (record.levelno >= logging.WARNING) + self.format(record))
