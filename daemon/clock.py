"""The wall clock, which labels events and decides nothing: order comes from `seq`."""

import time
from functools import lru_cache


def now() -> str:
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    return f"{_spelled(seconds)}.{microseconds:06}Z"


@lru_cache(1)
def _spelled(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
