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


def _places(texts: Mapping[str, str], configured: Mapping[str, Target]) -> dict[str, str]:
    """By each side's name."""
    places = {}
    for default, text in texts.items():
        name, equals, place = text.partition("=")
        if not equals or not re.fullmatch(r"[^/#:?]+", name):  # the `=` belongs to a query or an option
            name, place = text if text in configured else default, text
        if check_name(name) in places:
            raise InputError(f"both sides are named {name}")
        places[name] = place
    return places


def _is_live(place: str) -> bool:
    """Also an address without its scheme, so that it is refused as one, in words that do not repeat it."""
    is_address = re.match(r"(?i)https?://|[\w.-]+:\d+([/#]|$)", place) or "?" in place
    return bool(is_address) or is_function(place)


def parse_sides(texts: Mapping[str, str], settings: RunSettings) -> list[Target | Recorded]:
    """`texts` is by default name."""
    configured = read_config(settings.config)
    places = _places(texts, configured)
    recorded = {
        name: open_recorded(name, place)
        for name, place in places.items()
        if not (place in configured or _is_live(place))
    }
    entry = next((side.entry for side in recorded.values()), TargetEntry(name="", protocol="openai"))
    protocol = "openai" if entry.protocol == "function" else entry.protocol

    def live(name: str, place: str) -> Target:
        if place in configured:
            return _as_recorded(replace(configured[place], name=name), entry, settings)
        return _as_recorded(parse_target(f"{name}={place}", protocol), entry, settings)

    return [recorded.get(name) or live(name, place) for name, place in places.items()]
