"""Write the snapshot of the installed version."""

import inspect
import json
import re
import sys
from pathlib import Path

from public_api import exports, is_ours, members

from . import CASES, FOLDER, STABLE, fitted, flags, matrices, predictions, signature

TOPOLOGIES = ("random", "yildiz", "ring", "delay_line", "orthogonal", "bundled")
COMMANDS = ("", "forecast", "backtest", "demo", "update", "monitor")


def names():
    """Map each name to its signature, or to None if it is no function of ours."""
    found = {}
    for name, value in exports().items():
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        found[name] = signature(value) if callable(value) and not is_error else None
        for member, owner in sorted(members(value).items()) if inspect.isclass(value) else ():
            method = getattr(value, member, None)
            ours = is_ours(owner) and inspect.isroutine(method)
            found[f"{name}.{member}"] = signature(method) if ours else None
    return found


def attributes(case, manual):
    """Return the fitted attributes that the manual or the model's docstring names."""
    model = fitted(case)[0]
    words = {"n_features_in_", *re.findall(r"\b[a-zA-Z]\w*_\b", manual + model.__doc__)}
    return sorted(word for word in words if hasattr(model, word))


manual = "".join(page.read_text(encoding="utf-8") for page in Path(sys.argv[1]).glob("*.md"))
snapshot = {
    "names": names(),
    "attributes": {case: attributes(case, manual) for case in CASES},
    "flags": {command: found for command in COMMANDS if (found := flags(command))},
    "matrices": {f"{kind} {n}": matrices(kind, n) for kind in TOPOLOGIES for n in (30, 150)},
    "predictions": {case: predictions(case) for case in STABLE},
}
sections = (
    f'"{title}": {{\n' + ",\n".join(f' "{k}": {json.dumps(v)}' for k, v in rows.items()) + "\n}"
    for title, rows in snapshot.items()
)
with open(FOLDER / f"{sys.argv[2]}.json", "x", encoding="utf-8") as file:
    file.write("{\n" + ",\n".join(sections) + "\n}\n")
