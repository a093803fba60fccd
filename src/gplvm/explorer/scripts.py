"""The page's modules as one script.

A page that is a single file cannot import others, and a bundler would need Node wherever the package is built. The
modules keep to named imports and exported declarations, so each can simply become a function that returns its exports.
"""

import posixpath
import re
from functools import cache
from importlib.resources import files

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (const (?:\{ )?|function |class )(\w+)", re.MULTILINE)


def source(name: str) -> str:
    return files("gplvm.explorer").joinpath("web", *name.split("/")).read_text("utf-8")


@cache
def bundle(entry: str) -> str:
    """Each module comes after those that it imports."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        def imported(match: re.Match[str]) -> str:
            if (path := posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))) not in modules:
                add(path)
            return f'const {match[1]} = modules["{path}"];'

        text = _IMPORT.sub(imported, source(name))
        body, exports = _EXPORT.sub(r"\1\2", text), ", ".join(match[2] for match in _EXPORT.finditer(text))
        modules[name] = f'modules["{name}"] = (() => {{\n{body}return {{ {exports} }};\n}})();'

    add(entry)
    return "\n\n".join(["const modules = {};", *modules.values()])
