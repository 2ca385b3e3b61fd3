"""YAML, within a limit on what its aliases expand to."""

import functools
from pathlib import Path
from typing import Any

import yaml

from roadcast.errors import InputError
from roadcast.formats.files import read_text

MAX_MEGABYTES = 1  # the parser is slow
MAX_VALUES = 1_000_000


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """With `as_text` every value is a string, like a table's cells, so that the name 007 stays what it is."""

    @functools.cache
    def count(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(count(key) + count(value) for key, value in node.value)
        return 1 + (sum(map(count, node.value)) if isinstance(node, yaml.SequenceNode) else 0)

    text = read_text(path, MAX_MEGABYTES)
    try:
        loader = (yaml.BaseLoader if as_text else yaml.SafeLoader)(text)
        root = loader.get_single_node()
        if root and count(root) > MAX_VALUES:
            raise ValueError(f"its aliases expand to more than the limit of {MAX_VALUES:,} values")
        return root and loader.construct_document(root)
    except RecursionError as error:
        raise InputError(f"{path}: is nested too deeply") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the last two from a misused tag
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error
