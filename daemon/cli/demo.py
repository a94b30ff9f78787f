"""The command that runs every pipeline on its simulated instrument."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from inspectd.daemon.config import Config


def demo(seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None) -> None:
    """Run every pipeline on its simulated instrument."""
    import asyncio
    import signal
    import tempfile

    from inspectd.daemon import logs

    logs.configure(errors_only=True)
    with tempfile.TemporaryDirectory(prefix="inspectd-demo-") as folder:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        asyncio.run(_show(_configuration(Path(folder)), seconds))


def _configuration(folder: Path) -> Config:
    from inspectd import plugins
    from inspectd.config import from_table
    from inspectd.daemon.config import resolve

    stations: dict[str, dict[str, Any]] = {
        name: {
            "driver": {"type": "simulator", "scene": name},
            "pipeline": {"type": name},
            "queue_mb": 64,
            "keep_every": 100,
        }
        for name in plugins.names("scenes")
    }
    stations["components"]["pipeline"]["reference"] = _golden_board(folder)
    table = {
        "events": {"bind": f"tcp://{_free(5555)}", "replay_bind": f"tcp://{_free(5556)}"},
        "metrics": {"bind": _free(9477)},
        "console": {"bind": _free(8477)},
        "storage": {"journal_mb": 64, "evidence_mb": 256, "reserve_mb": 8},
        "stations": stations,
    }
    return resolve(from_table(table, folder), folder)


def _golden_board(folder: Path) -> str:
    """Teaches one good simulated board, as `inspectd teach` would."""
    from inspectd.drivers.simulator.components import ComponentsScene
    from inspectd.pipelines.components import ComponentsSettings
    from inspectd.pipelines.components.golden.teaching import save

    frame, _ = next(ComponentsScene(faulty_share=0).frames(seed=1))
    reference, _ = ComponentsSettings().teach([frame])
    save(reference, path := folder / "golden/board.toml")
    return str(path)


def _free(usual: int) -> str:
    """The usual port, unless a real daemon has it."""
    import socket

    try:
        probe = socket.create_server(("127.0.0.1", usual))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


async def _show(config: Config, seconds: float | None) -> None:
    import asyncio
    import signal
    from collections.abc import Sequence

    from rich.console import Console
    from rich.live import Live
    from rich.padding import Padding

    from inspectd.daemon.cli import views
    from inspectd.daemon.supervisor.daemon import Daemon
    from inspectd.events import Defect, Event

    console = Console(highlight=False, markup=False)
    daemon = Daemon(config)

    def print_defects(events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Defect):
                console.print(views.line(event), no_wrap=True, overflow="ellipsis")

    daemon.on_events = print_defects
    running = asyncio.create_task(daemon.run())
    while not (daemon.ready.is_set() or running.done()):
        await asyncio.sleep(0.02)
    if not running.done():
        loop, file = asyncio.get_running_loop(), config.file
        loop.add_signal_handler(signal.SIGHUP, daemon.stop)  # the terminal was closed
        if seconds is not None:
            loop.call_later(seconds, daemon.stop)
        console.print("Simulated instruments. Ctrl-C stops them, and deletes what they stored.", style="bold")
        if file.console:
            console.print(f"  console   http://{file.console.bind}", style="bold")
        console.print(f"  events    {file.events.bind} (replay {file.events.replay_bind})")
        console.print(f"  metrics   http://{file.metrics.bind}/metrics")
        console.print(f"  evidence  {file.state_dir / 'evidence'}\n")
        with Live(console=console, auto_refresh=False) as live:
            while not running.done():
                await asyncio.wait([running], timeout=0.25)
                live.update(Padding(views.stations(daemon.status()), (1, 0), expand=False), refresh=True)
    await running
