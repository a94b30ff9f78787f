"""The lines of `inspect`, above a progress bar where there is a terminal."""

import sys

import typer

from inspectd.daemon.cli.views import STYLES, printable


class Printer:
    """With `as_json`, the standard output is the events', and lines go to the standard error."""

    def __init__(self, as_json: bool) -> None:
        self._stream = sys.stderr if as_json else sys.stdout
        self._coloured = self._stream.isatty()
        self._progress = None
        if sys.stderr.isatty() and not (as_json and sys.stdout.isatty()):
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            self._progress = Progress(
                *Progress.get_default_columns(),
                MofNCompleteColumn(),
                console=Console(stderr=True, soft_wrap=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar = self._progress.add_task("Inspecting", total=None)
            self._progress.start()

    def show(self, word: str, rest: str) -> None:
        if self._progress and self._coloured:
            from rich.text import Text

            # Through the bar's console, which keeps the bar below the lines.
            self._progress.console.print(Text.assemble((f"{word:16}", STYLES[word]), printable(rest)))
        else:
            lead = typer.style(f"{word:16}", fg=STYLES[word]) if self._coloured else f"{word:16}"
            print(lead + printable(rest), file=self._stream, flush=True)

    def advance(self, total: int | None) -> None:
        if self._progress:
            self._progress.update(self._bar, advance=1, total=total)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
