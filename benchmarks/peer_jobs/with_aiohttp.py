"""The job of benchmarks/peers.py as a bare loop that stores nothing: the least that the server allows."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp

url, cases, trials, in_flight = sys.argv[1:]
calls = iter([json.loads(line) for line in Path(cases).read_text().splitlines()] * 2 * int(trials))


async def ask(session: aiohttp.ClientSession) -> None:
    for case in calls:
        body = {"model": "a", "messages": [{"role": "user", "content": case["input"]}]}
        async with session.post(f"{url}/v1/chat/completions", json=body) as response:
            assert case["target"] in (await response.json())["choices"][0]["message"]["content"]


async def main() -> None:
    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(ask(session) for _ in range(int(in_flight))))


asyncio.run(main())
