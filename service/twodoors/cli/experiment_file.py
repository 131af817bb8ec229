"""Reading experiments from a TOML or JSON file."""

import json
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from twodoors.domain.experiments import Spec
from twodoors.domain.fields import parse
from twodoors.errors import InvalidError


def read_specs(path: Path) -> list[Spec]:
    """Every experiment in the file, or one error that lists all that is wrong with them."""
    specs, faults = [], []
    for number, entry in enumerate(_entries(path), 1):
        try:
            specs.append(parse(Spec, entry))
        except InvalidError as error:
            key = entry.get("key") if isinstance(entry, dict) else None
            faults.append(f"Experiment {json.dumps(key) if key else number}: {error}")
    counts = Counter(spec.key for spec in specs)
    faults += [f'Experiment "{key}" is listed {times} times.' for key, times in counts.items() if times > 1]
    if faults:
        raise _refusal(path, " ".join(faults))
    return specs


def _entries(path: Path) -> list[Any]:
    document = _document(path)
    if isinstance(document, dict) and document.keys() == {"experiments"}:
        document = document["experiments"]
        if isinstance(document, dict):
            return [_named(path, key, entry) for key, entry in document.items()]
    if isinstance(document, list):
        return document
    if isinstance(document, dict) and document.keys() & {"key", "arms"}:
        return [document]
    raise _refusal(
        path, 'Its top level must hold "experiments" and nothing else, as in [[experiments]] in TOML.'
    )


def _named(path: Path, key: str, entry: object) -> object:
    if not isinstance(entry, dict):
        raise _refusal(path, "Start each experiment with [[experiments]] or [experiments.KEY].")
    if entry.get("key", key) != key:
        raise _refusal(path, f"Experiment {json.dumps(key)} has another key inside it. Take that out.")
    return entry | {"key": key}


def _document(path: Path) -> object:
    kind = path.suffix.lower()
    if kind not in (".toml", ".json"):
        raise _refusal(path, "Its name must end in .toml or .json.")
    try:
        if kind == ".json":
            return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        # Through JSON, which refuses the dates that TOML allows and the service cannot hold.
        return json.loads(json.dumps(tomllib.loads(path.read_text("utf-8-sig"))))
    except OSError as error:
        raise _refusal(path, f"It cannot be read ({error.strerror}).") from None
    except UnicodeError:
        raise _refusal(path, "It is not UTF-8. Save it as UTF-8.") from None
    except TypeError:
        raise _refusal(path, "It has a bare date or time. Put that in quotes.") from None
    except (ValueError, RecursionError) as error:
        raise _refusal(path, f"It is not valid {kind[1:].upper()}: {error}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{json.dumps(name)} is set twice in one object")
    return fields


def _refusal(path: Path, fault: str) -> InvalidError:
    return InvalidError("invalid_file", f"{path}: {fault} Nothing was changed.")
