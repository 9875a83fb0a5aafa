"""`dgem-matrix stand-in`: serve a simulated dgem server until interrupted."""

import argparse
from dataclasses import fields

from dgem_matrix.cli.command import Command
from dgem_matrix.errors import InputError
from dgem_matrix.standin.settings import Settings, flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8080, help="0 takes a free port (default: %(default)s)")
    for setting in fields(Settings):
        name, rule = flag(setting.name), setting.metadata
        if rule["kind"] is bool:
            parser.add_argument(name, action="store_true", help=rule["help"])
        else:
            meaning = rule["help"] + ("" if setting.default is None else " (default: %(default)s)")
            parser.add_argument(
                name, type=rule["kind"], default=setting.default, choices=rule.get("choices"), help=meaning
            )


def execute(args: argparse.Namespace) -> int:
    import asyncio
    import signal

    from dgem_matrix.standin.key import key_for
    from dgem_matrix.standin.server import StandIn, serving

    settings = Settings(**{setting.name: getattr(args, setting.name) for setting in fields(Settings)})
    key = key_for(args.matrix or "builtin")
    if settings.only is not None and settings.only not in key.groups:
        raise InputError(f"--only {settings.only!r} is no suite or subset whose cases the stand-in has")
    stand_in = StandIn(key, settings)

    async def serve() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serving(stand_in, args.host, args.port):
            print(f"A simulation of a dgem server, with no model behind it, is at {stand_in.url}", flush=True)
            await stop.wait()

    asyncio.run(serve())
    return 0


STAND_IN = Command(
    "serve a simulated dgem server, which answers from the matrix's cases",
    "--matrix builtin --port 8080 --broken 5",
    add_arguments,
    execute,
)
