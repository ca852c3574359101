"""`# testgen: ignore[rule] reason` comments, and the findings that they cover."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from testgen.lint.findings import Finding
from testgen.lint.outline import Outline, Outlines
from testgen.model import Comment

_DIRECTIVE = re.compile(r"ignore(-file)?\s*\[([^\]]*)\]", re.IGNORECASE)


def rule_name(word: str) -> str:
    return word.strip().lower().replace("_", "-")


@dataclass(frozen=True)
class Suppression:
    comment: Comment
    rules: tuple[str, ...]
    """Empty if the comment is not understood."""
    covered: range
    """The lines whose findings it hides."""
    statement: range
    """The lines through which it hides a finding elsewhere, if the finding's evidence leads there."""
    used: set[str] = field(default_factory=set)


class Suppressions(dict[str, list[Suppression]]):
    """By path, read on demand."""

    def __init__(self, outlines: Outlines) -> None:
        self.outlines = outlines

    def __missing__(self, path: str) -> list[Suppression]:
        outline = self.outlines[path]
        self[path] = [_suppression(comment, outline) for comment in outline.comments]
        return self[path]

    def hides(self, finding: Finding) -> bool:
        """Whether any comment hides the finding. Each one that does is recorded as used."""
        places = [(finding.path, finding.line)]
        if finding.definition:
            places.append((finding.definition.path, finding.definition.line))
        near = [found for path, line in places for found in self[path] if line in found.covered]
        near += [found for step in finding.evidence for found in self[step.path] if step.line in found.statement]
        matching = [found for found in near if finding.rule in found.rules]
        for found in matching:
            found.used.add(finding.rule)
        return bool(matching)


def _suppression(comment: Comment, outline: Outline) -> Suppression:
    directive = _DIRECTIVE.match(comment.text)
    if not directive:
        return Suppression(comment, (), range(0), range(0))
    rules = tuple(filter(None, map(rule_name, directive[2].split(","))))
    if directive[1]:
        return Suppression(comment, rules, range(len(outline.lines) + 1), range(0))
    statement = outline.statement(comment.line)
    if comment.line not in statement:
        above, statement = statement, outline.statement_after(comment.line)
        following = outline.indent(statement.start) if statement else 0
        if outline.indent(comment.line) > following:  # it is the last line of the block above
            statement = above
    covered = outline.function_around(statement) or outline.extent(statement)
    return Suppression(comment, rules, covered, range(0) if outline.is_definition(statement) else statement)
