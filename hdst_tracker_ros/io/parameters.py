"""ROS parameter files: reading them without ROS, and writing the commented one and its reference page."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from hdst_tracker_ros.config import PARAMETERS, SECTIONS, Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import read_text

NODE_NAME = "hdst_tracker"
_TRUTH = {**dict.fromkeys(("true", "yes", "on", "y"), True), **dict.fromkeys(("false", "no", "off", "n"), False)}


def load_config(files: Iterable[Path] = (), assignments: Iterable[str] = ()) -> Config:
    """The defaults, then each file, then each NAME=VALUE."""
    values: dict[str, Any] = {}
    for path in files:
        values |= _read(path)
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"expected NAME=VALUE, not {assignment!r}")
        is_list = name in PARAMETERS and PARAMETERS[name].is_list
        values[name] = text.strip("[]").split(",") if is_list else text
    values.pop("use_sim_time", None)
    return Config.from_values({name: _typed(name, value) for name, value in values.items()})


def _read(path: Path) -> dict[str, Any]:
    try:
        # Scalars stay text until their declaration types them: YAML 1.1 takes 1e-3 for text and 007 for a number.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a parameter file; `hdst parameters` prints one")
    nodes = _nodes(document)
    if not nodes:
        return document
    ours = [name for name in nodes if name.rpartition("/")[2] == NODE_NAME]
    shared = [name for name in nodes if name.endswith("*")]
    if len(ours) > 1 or not ours + shared:
        raise InputError(f"{path} must have one section for {NODE_NAME} or /**, but has {', '.join(nodes)}")
    return {name: value for node in nodes if node in shared + ours for name, value in nodes[node].items()}


def _nodes(tree: dict[str, Any], prefix: str = "") -> dict[str, dict[str, Any]]:
    """Each node's parameters by its full name. Namespaces may be written as nested keys."""
    if "ros__parameters" in tree and prefix:
        return {prefix: tree["ros__parameters"] if isinstance(tree["ros__parameters"], dict) else {}}
    branches = (_nodes(tree[key], f"{prefix}/{key.strip('/')}") for key in tree if isinstance(tree[key], dict))
    return {name: values for branch in branches for name, values in branch.items()}


def _typed(name: str, value: Any) -> Any:
    """Text in its parameter's type. What does not convert is left for the declaration to refuse."""
    if isinstance(value, list):
        return [_typed(name, element) for element in value]
    if name not in PARAMETERS or not isinstance(value, str):
        return value
    kind = PARAMETERS[name].kind
    try:
        return _TRUTH.get(value.lower(), value) if kind is bool else kind(value)
    except ValueError:
        return value


def parameter_file(config: Config) -> str:
    """A commented ROS parameter file with every value of `config`."""
    values = config.values()
    lines = ["# Written by `hdst parameters`. The launch file takes it as params:=FILE, and `hdst` as --params FILE."]
    lines += ["/**:", "  ros__parameters:"]
    for section in SECTIONS.values():
        lines += ["", f"    # --- {section.__doc__}"]
        for name, declared in section.declared().items():
            comment = f"{declared.description} ({declared.allowed})"
            lines += ["", *textwrap.wrap(comment, 120, initial_indent="    # ", subsequent_indent="    # ")]
            lines.append(f"    {name}: {json.dumps(values[name], ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def reference_page() -> str:
    lines = [
        "# Parameters",
        "",
        "The node and `hdst` share these parameters and one file format; start from `config/tracker.yaml`. Pass a file",
        "as `params:=FILE` to the launch file or as `--params FILE` to `hdst`, which also takes `--set NAME=VALUE`.",
        "A value of the wrong type or out of range is refused by name.",
        "",
        "`hdst parameters --markdown` writes this page from `hdst_tracker_ros/config/`.",
    ]
    for section in SECTIONS.values():
        lines += ["", f"## {section.__name__}", "", str(section.__doc__), ""]
        lines += ["| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
        for name, declared in section.declared().items():
            lines.append(
                f"| `{name}` | `{json.dumps(declared.default)}` | {declared.allowed} | {declared.description} |"
            )
    return "\n".join(lines) + "\n"
