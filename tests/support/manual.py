"""docs/commands.md, from the command's own parser. `make docs` writes it."""

import argparse
from collections import Counter

from dgem_matrix.cli.main import COMMANDS

_ASKING = ("compare", "record", "sweep", "run", "deploy", "init")


def _arguments(name):
    parser = argparse.ArgumentParser(add_help=False)
    COMMANDS[name].add_arguments(parser)
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            found |= {one.dest: one.help for one in action._choices_actions}
        else:
            meaning = (action.help or "") % {"default": action.default}
            choices = f" ({', '.join(action.choices)})" if action.choices else ""
            found[action.option_strings[0] if action.option_strings else action.dest.upper()] = meaning + choices
    return found


def _listed(arguments):
    return "\n".join(
        f"- `{flag}`: {meaning.replace('<date>-<label>', '`<date>-<label>`')}" for flag, meaning in arguments.items()
    )


def commands_page():
    arguments = {name: _arguments(name) for name in COMMANDS}
    uses = Counter(item for name in _ASKING for item in arguments[name].items())
    shared = dict(item for item, count in uses.items() if count > 1)
    parts = [
        "# Commands",
        "This page is generated from `dgem-matrix COMMAND --help`, which also says which of the shared flags a "
        "command takes.",
        "## Flags that several commands share",
        _listed(shared),
    ]
    for name, command in COMMANDS.items():
        own = {flag: meaning for flag, meaning in arguments[name].items() if shared.get(flag) != meaning}
        parts += [f"## {name}", f"{command.summary[0].upper()}{command.summary[1:]}.", _listed(own)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(commands_page(), end="")
