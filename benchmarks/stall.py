"""Prints the longest time, in seconds, that streaming two traces keeps the event loop waiting."""

from __future__ import annotations

import asyncio
import sys
import time

from kernelpair import Options, stream

TICK = 0.001


async def longest_stall(a: str, b: str) -> float:
    async def consume() -> None:
        async for _ in stream(a, b, Options(cache=False)):
            pass

    work, longest = asyncio.create_task(consume()), 0.0
    while not work.done():
        before = time.perf_counter()
        await asyncio.sleep(TICK)
        longest = max(longest, time.perf_counter() - before - TICK)
    await work
    return longest


if __name__ == "__main__":
    print(asyncio.run(longest_stall(*sys.argv[1:])))
