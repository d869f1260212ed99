"""A configuration's documents as plain data, with the line of every key. Nothing here knows the policy's keys.

Every scalar but null stays text, so YAML 1.1 never gets to read `off` as false, `1:30` as 90 or `010` as 8.
"""

import re

from waterline.documents.content import text_of
from waterline.documents.limits import POLICY, Allowance
from waterline.documents.nodes import Mapping, Node, Scalar, Sequence, compose
from waterline.documents.problems import Unreadable
from waterline.policy.problems import Problem, dotted
from waterline.policy.section import KeyPath

_PASTED = str.maketrans({"\N{NO-BREAK SPACE}": " ", "\N{ZERO WIDTH SPACE}": None, "\ufeff": None})
# Version 1 of the policy allows these lines, and YAML does not: a `//` comment, and a tab with no data after it.
_WITHOUT_DATA = re.compile(r"^[ \t]*+//.*|^ *+\t[ \t]*+(#.*)?$", re.MULTILINE)


def read_trees(content: bytes | str, allowance: Allowance) -> list["Tree"]:
    """One tree for each document that holds anything. Raises Unreadable."""
    text = _WITHOUT_DATA.sub("", text_of(content, allowance.limit).translate(_PASTED))
    return [Tree(node) for node in compose(text, allowance)]


def holds_nothing(content: bytes) -> bool:
    """Whether it is blank but for comments, document marks, a byte order mark or `null`."""
    try:
        return all(tree.data is None for tree in read_trees(content, Allowance(POLICY)))
    except Unreadable:
        return False


class Tree:
    """A document's `data`, the `lines` of its keys, and the `problems` that did not stop the reading."""

    def __init__(self, root: Node | None = None) -> None:
        self.lines: dict[KeyPath, int | None] = {}
        self.problems: list[Problem] = []
        self.data = None if root is None else self._plain(root, ())

    def line_of(self, path: KeyPath) -> int | None:
        """The line of the key, or of the nearest key above it that the file has."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path)

    def _plain(self, node: Node, path: KeyPath) -> object:
        self.lines.setdefault(path, node.line)
        if node.tag.startswith("!") and node.tag != "!":
            self._report(node, path, f"the tag {node.tag!r} is not supported", "write the value itself")
        if isinstance(node, Sequence):
            return [self._plain(item, (*path, index)) for index, item in enumerate(node.items)]
        if isinstance(node, Mapping):
            mapping = {}
            for name, (key, value) in self._entries(node, path).items():
                self.lines[*path, name] = key.line
                mapping[name] = self._plain(value, (*path, name))
            return mapping
        return None if node.is_null else node.text

    def _entries(self, node: Mapping, path: KeyPath) -> dict[str, tuple[Scalar, Node]]:
        """A mapping's own entries, over those that it merges in with `<<`."""
        own: dict[str, tuple[Scalar, Node]] = {}
        for key, value in node.entries:
            if not isinstance(key, Scalar):
                self._report(key, path, "a key must be a plain name", "if this is a template, render it first")
            elif key.text in own:
                first = own[key.text][0].line
                message = f"duplicate key, first given on line {first}" if first else "duplicate key"
                self._report(key, (*path, key.text), message, "keep one")
            else:
                own[key.text] = key, value
        if "<<" not in own or not own["<<"][0].is_merge:
            return own
        merge, sources = own.pop("<<")
        merged: dict[str, tuple[Scalar, Node]] = {}
        for source in reversed(sources.items) if isinstance(sources, Sequence) else [sources]:
            if isinstance(source, Mapping):
                merged |= self._entries(source, path)
            else:
                self._report(merge, path, "<< merges only mappings", "give it an alias of a mapping")
        return merged | own

    def _report(self, node: Node, path: KeyPath, message: str, suggestion: str) -> None:
        self.problems.append(Problem(node.line, dotted(path), message, suggestion))
