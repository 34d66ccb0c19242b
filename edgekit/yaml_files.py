"""Reading a YAML file that a person wrote."""

from pathlib import Path
from typing import Any

import yaml

from edgekit.errors import MALFORMED, EdgekitError
from edgekit.texts import read_text


class _TextLoader(yaml.SafeLoader):
    """Leaves values as text, so that `device: 010` and `site: no` mean what they say."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, cure: str) -> dict[Any, Any]:
    """`cure` says where to start, for a file that is something else."""
    fields = parse_yaml(path, _TextLoader)
    if not isinstance(fields, dict):
        raise EdgekitError(f"{path}: it holds no settings. {cure}")
    return fields


def parse_yaml(path: Path, loader: type[yaml.BaseLoader | yaml.SafeLoader]) -> Any:
    # Text that is copied from a web page has no-break spaces.
    text = read_text(path, max_bytes=256 << 10).replace("\xa0", " ")
    try:
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise EdgekitError(f"{path}, line {line}: {error.problem}. Check the YAML there.") from None
    except RecursionError:
        raise EdgekitError(f"{path}: it is nested too deeply. Check its brackets.") from None
    except (yaml.YAMLError, *MALFORMED):
        raise EdgekitError(f"{path}: it has a control character or a faulty !!tag. Remove that.") from None
