"""Prints the requirements of an extra. With --lowest, adds the package's own, each at its bound."""

import argparse
from importlib.metadata import requires

from packaging.requirements import Requirement


def needed(extra: str) -> list[Requirement]:
    found = []
    for requirement in map(Requirement, requires("echolift") or []):
        if requirement.marker.evaluate({"extra": extra}) if requirement.marker else not extra:
            requirement.marker = None
            own = requirement.name == "echolift"
            found += (
                [r for name in requirement.extras for r in needed(name)] if own else [requirement]
            )
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extra")
    parser.add_argument("--lowest", action="store_true")
    arguments = parser.parse_args()
    for requirement in needed(arguments.extra) + (needed("") if arguments.lowest else []):
        print(str(requirement).replace(">=", "==" if arguments.lowest else ">="))
