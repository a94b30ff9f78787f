"""What the processes that inspect frames have in common."""

import ctypes
import faulthandler
import signal

from inspectd.daemon import logs

PR_SET_PDEATHSIG = 1
# A process is the unit of parallel work. Pools as wide as the host in each would fight over its cores.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


def end_with_parent() -> None:
    """From here on it logs to its parent, and only its parent ends it."""
    # The kernel ends this process with its parent, even inside a vendor's library that holds the GIL.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # A signal to the whole group or unit is the supervisor's to act on, so that the drain is orderly.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    faulthandler.enable(all_threads=False)
    logs.configure()
