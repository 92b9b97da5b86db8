"""From a YAML file and `key=value` overrides to a checked `Config`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from tirg.config.options import Earlier, Options, PartOptions
from tirg.config.parsing import SHIPPED, Entry, find_file, parse_override, read_yaml
from tirg.config.registry import REGISTRIES
from tirg.config.schema import Config
from tirg.core.errors import TirgError, suggest, validating

_BUDGETS = {"train.steps", "train.minutes"}
_NEW_KEYS = {"train.head_updates", "train.half_size_steps"}
_RETUNED_KEYS = {"train.rehearsed_steps", "train.recolour"}
_RETUNED_FOR_CSS = {"train.batch", "train.edits", "model.stem"}
_warn_once = cache(logging.getLogger(__name__).warning)


def load_config(
    source: str | Path, overrides: Sequence[str] = (), optional: Sequence[str] = (), stored: bool = False
) -> Config:
    """Read a config, given by its path or by the name of a shipped one, and apply the overrides.

    Args:
        optional: overrides that are applied first, and that the run does not have to read.
        stored: whether the file is a run's, which in format 1 lists every key of every part.
    """
    path = find_file(source, SHIPPED, "config")
    entries = _with_mappings_as_lists(read_yaml(path))
    in_file = {key: entry.value for key, entry in entries.items()}
    if stored:
        if in_file.get("loss.candidates") == "both":  # This objective is gone. A finished run needs none.
            in_file["loss.candidates"] = "captions"
        in_file = _earlier_values(_build(Config, in_file)) | in_file
    changes: dict[str, Any] = {}
    for key, value in map(parse_override, (*optional, *overrides)):
        if key in _BUDGETS and value is not None:  # The last budget replaces those before it.
            changes |= dict.fromkeys(_BUDGETS)
        changes[key] = value
    values, origins = in_file | changes, {key: f"{path}: " for key in in_file if key not in changes}

    declared = _keys(_build(Config, values))
    for key, _ in map(parse_override, overrides):
        if key not in declared:
            _require_known(key, declared)
    for key in sorted(in_file.keys() - declared - _keys(_build(Config, in_file))):
        # A section whose lines are all commented out has no value.
        if not stored and (in_file[key] is not None or "." in key):
            _require_known(key, declared, entries[key].where)
            if key == "data.file":  # The run would silently train on other data.
                raise TirgError(f"{path} would ignore data.file. Set data.name to table or triplets.")
            _warn_once(f"{entries[key].where}nothing in this run reads {key}.")
    config = _build(Config, values, origins)
    require_read(overrides, [config])
    # Build it again, so that a key whose condition is unmet has its default and cannot affect the run.
    read = {setting.key for setting in config.read()}
    config = _build(Config, {key: value for key, value in values.items() if key in read}, origins)
    if config.output is None:
        retriever = config.retriever.name
        suffix = "" if retriever == in_file.get("retriever", "neural") else f"-{retriever.rpartition(':')[2]}"
        config = config.model_copy(update={"output": Path("checkpoints", path.stem + suffix)})
    return config


def resumed(config: Config, stored: Mapping[str, Any]) -> Config:
    """The config for resuming a run with these stored settings: defaults that are newer do not apply."""
    settings, earlier = config.settings(), _earlier_values(config)
    unset = {s.key for s in config.read() if s.key not in stored and s.value == s.field.default}
    kept = {key: value for key, value in earlier.items() if key in unset}
    if _NEW_KEYS & (settings.keys() - stored.keys()):  # The shipped configs have changed since it began.
        kept |= {key: stored.get(key, 0) for key in _NEW_KEYS | _RETUNED_KEYS}
    if settings.get("loss.concepts") and "loss.concepts" not in stored:
        kept |= {key: stored[key] for key in _RETUNED_FOR_CSS & stored.keys()} | {"loss.concepts": 0}
    return _build(Config, settings | kept | {"output": config.output}, {}) if kept else config


def require_read(overrides: Iterable[str], configs: Sequence[Config]) -> None:
    """Refuse an override that none of these runs reads. Unsetting a key is always allowed."""
    read = {setting.key for config in configs for setting in config.read()}
    for key, value in map(parse_override, overrides):
        if key not in read and value is not None:
            declared = list(configs[0].declared())
            values = {setting.key: setting.value for setting in declared}
            _require_known(key, values)
            needs = next((" and ".join(s.unmet(values)) for s in declared if s.key == key), "")
            why = f"it needs {needs}" if needs else f"it belongs to {' or '.join(shipped_keys()[key])}"
            raise TirgError(f"Nothing in this run reads {key}: {why}. Leave it out.")


def dump_config(config: Config) -> str:
    """YAML that `load_config` reads back."""
    nested: dict[str, Any] = {}
    for key, value in config.settings().items():
        section, _, leaf = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[leaf] = value
    return yaml.safe_dump(nested, sort_keys=False, allow_unicode=True)


@cache
def shipped_keys() -> dict[str, list[str]]:
    """Every key of every shipped part, with the parts that declare it."""
    owners: dict[str, list[str]] = {key: [] for key in _keys(Config.model_construct())}
    for registry in REGISTRIES:
        for name in registry:
            for key in _keys(registry.options(name).model_construct()):
                owners.setdefault(key, []).append(f"{registry.key}={name}")
    return owners


def _with_mappings_as_lists(entries: dict[str, Entry]) -> dict[str, Entry]:
    """A key whose value is the mapping `{gray: grey}` gets the list `[gray=grey]`."""
    flat = {key: entry for key, entry in entries.items() if len(entry.keys) < 3}
    for (*above, name), value, where in (entry for entry in entries.values() if len(entry.keys) == 3):
        flat.setdefault(".".join(above), Entry((*above,), [], where)).value.append(f"{name}={value or ''}")
    return flat


def _earlier_values(config: Config) -> dict[str, Any]:
    return {s.key: mark.value for s in config.declared() for mark in s.marks if isinstance(mark, Earlier)}


def _keys(options: Options) -> set[str]:
    return {setting.key for setting in options.declared()}


def _require_known(key: str, declared: Iterable[str], where: str = "") -> None:
    if key not in (known := sorted({*declared, *shipped_keys()})):
        misplaced = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
        hint = f"Did you mean {' or '.join(misplaced)}?" if misplaced else suggest(key, known)
        raise TirgError(f"{where}{key} is not a config key. {hint}")


def _build(kind: Any, values: Mapping[str, Any], origins: Mapping[str, str] | None = None) -> Any:
    """Fill in a group of options. Without `origins` it only selects the parts, and checks no value."""
    if issubclass(kind, PartOptions):
        kind = kind.REGISTRY.options(str(values.get(kind.REGISTRY.key, kind.model_fields["name"].default)))
    fields = {}
    for name in kind.model_fields:
        if group := kind.group_of(name):
            fields[name] = _build(group, values, origins)
        elif kind.key_of(name) in values and name not in kind.UNUSED and not kind.model_fields[name].exclude:
            fields[name] = values[kind.key_of(name)]
    if origins is None:
        return kind.model_construct(**fields)

    def setting(location: list[str]) -> str:
        key = kind.key_of(location[0]) if location else ""
        return key and f"{origins.get(key, '')}{key}={values.get(key)}"

    with validating("", setting):
        return kind.model_validate(fields)
