"""Running the app on a terminal, and leaving that terminal as it was."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys
import threading

from kernelpair.model.options import Options, TraceInput
from kernelpair_tui.app.application import KernelpairApp
from kernelpair_tui.app.terminal import needs_ascii
from kernelpair_tui.session import Further

_SIGNALS = [getattr(signal, n) for n in ("SIGTERM", "SIGHUP", "SIGINT") if os.name == "posix"]
_GRACE_S = 3


def run_app(
    a: TraceInput | None, b: TraceInput | None, options: Options, further: Further = ((), ())
) -> int:
    return launch(KernelpairApp(a, b, options, further=further, ascii_only=needs_ascii()))


def launch(app: KernelpairApp) -> int:
    """Returns the exit status: 2 if the input could not be read, 128 + N after signal N."""
    favour_the_screen()
    asyncio.run(_run(app))
    return app.return_code or (2 if app.failed else 0)


def favour_the_screen() -> None:
    # The pipeline's threads give way to the screen sooner than the default 5 ms.
    sys.setswitchinterval(0.001)
    # A full garbage collection stalls the screen for several frames, and finds almost nothing.
    gc.freeze()
    gc.set_threshold(4000, 2, 5000)  # so that a partial one has few objects to look at


async def _run(app: KernelpairApp) -> None:
    for number in _SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, _stop, app, number)
    await app.run_async()


def _stop(app: KernelpairApp, number: int) -> None:
    if not os.isatty(2):  # the terminal has gone, and writing to it fails
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    app.workers.cancel_all()
    app.exit(return_code=128 + number)
    # Textual waits for its output to be taken, which a dead connection never does.
    watchdog = threading.Timer(_GRACE_S, os._exit, [128 + number])
    watchdog.daemon = True
    watchdog.start()
