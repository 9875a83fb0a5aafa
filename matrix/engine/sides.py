"""The sides of `compare`: each is a live target, a name in `--config`, or a run directory."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from dgem_matrix.client.target import Target
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import check_name, is_function, parse_target, read_config
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import as_text
from dgem_matrix.redact import PLACEHOLDER
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import TargetEntry
from dgem_matrix.store.recording import only_target


@dataclass(frozen=True)
class Recorded:
    name: str
    directory: RunDirectory
    entry: TargetEntry


def open_recorded(name: str, place: str) -> Recorded:
    """`place` is a run directory, with `#target=NAME` if it has several."""
    location, _, chosen = place.partition("#target=")
    directory = RunDirectory.open(location)
    return Recorded(name, directory, only_target(directory.manifest.header, chosen, f"'{location}#target=NAME'"))


def _as_recorded(target: Target, entry: TargetEntry, settings: RunSettings) -> Target:
    """Asked as the recording was, in all that neither it nor a flag sets."""
    parameters = {
        key: value for key, value in entry.parameters.items() if key not in target.parameters | settings.parameter
    }
    system = None if target.system or settings.system_text else entry.system
    prompt = None if target.prompt or settings.template else entry.prompt
    if PLACEHOLDER.search(as_text([parameters, system, prompt])):
        raise InputError("an address or a key was taken out of the recording's prompt or parameters; give them again")
    return replace(
        target,
        parameters=parameters | target.parameters,
        system=target.system or system,
        prompt=target.prompt or prompt,
    )


def parse_sides(texts: Mapping[str, str], settings: RunSettings) -> list[Target | Recorded]:
    """`texts` is by default name."""
    configured, places = read_config(settings.config), {}
    for default, text in texts.items():
        name, equals, place = text.partition("=")
        if not equals or not re.fullmatch(r"[^/#:?]+", name):
            name, place = text if text in configured else default, text
        if check_name(name) in places:
            raise InputError(f"both sides are named {name}")
        places[name] = place
    recorded = {
        name: open_recorded(name, place)
        for name, place in places.items()
        if place not in configured and not is_function(place) and not re.match(r"(?i)https?://", place)
        if not re.fullmatch(r"[\w.-]+:\d+([/#].*)?", place)  # an address without its scheme, which is refused below
    }
    entry = next((side.entry for side in recorded.values()), TargetEntry(name="", protocol="openai"))
    protocol = "openai" if entry.protocol == "function" else entry.protocol

    def live(name: str, place: str) -> Target:
        target = (
            replace(configured[place], name=name) if place in configured else parse_target(f"{name}={place}", protocol)
        )
        return _as_recorded(target, entry, settings)

    return [recorded.get(name) or live(name, place) for name, place in places.items()]
