"""Makes one file's edits with libcst, in a worker, and leaves every other byte alone."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from testgen.lint.fix.counts import with_count
from testgen.lint.fix.edits import Edit, Edited, Marking, Refusal, Site, Unrolling
from testgen.lint.fix.loop_checks import check_values, check_wrappers
from testgen.lint.fix.loops import unroll
from testgen.lint.fix.names import Names, Usable, expression
from testgen.lint.fix.optional import check_hooks, check_use
from testgen.lint.fix.parameters import mark_values
from testgen.lint.fix.registration import check_registered
from testgen.lint.placement import describe, most
from testgen.lint.remedy import Spelling, spell
from testgen.lint.scopes import called
from testgen.project.sources import Project
from testgen.syntax import ir

Definition = cst.FunctionDef | cst.ClassDef
Node = TypeVar("Node", bound=cst.CSTNode)
_PYTEST = Spelling("pytest.mark", frozenset(), None, imports="import pytest")


def start_editor(project: Project) -> Callable[[tuple[str, Sequence[Edit]]], Edited]:
    return lambda task: _edit(project, *task)


def _edit(project: Project, path: str, edits: Sequence[Edit]) -> Edited:
    source = project.files.read(path) or b""
    try:
        if project.syntax(path).problem:
            raise Refusal("its file does not parse")
        module = cst.parse_module(source)
        if module.bytes != source:
            raise Refusal("its file does not round-trip: writing it would change bytes elsewhere")
        editor = _Editor(module, Names(project, path, min(edit.site.line for edit in edits)))
        for edit in edits:
            editor.attempt(edit)
        return Edited(editor.result().bytes, editor.done, editor.refused)
    except UnicodeEncodeError:
        reason = "its file's encoding cannot hold the mark"
    except Refusal as refusal:
        reason = str(refusal)
    return Edited(source, {}, {edit.site: reason for edit in edits})


class _Editor(cst.CSTTransformer):
    def __init__(self, module: cst.Module, names: Names) -> None:
        self.module = module
        self.names = names
        self.done: dict[Site, str] = {}
        self.refused: dict[Site, str] = {}
        self._positions = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._nodes = {
            place.start.line: node
            for node, place in self._positions.items()
            if isinstance(node, Definition | cst.Decorator | cst.For)
        }
        self._changes: dict[cst.CSTNode, Callable[..., cst.CSTNode]] = {}
        self._values: dict[cst.CSTNode, dict[int, str]] = {}
        self._imports: dict[str, None] = {}

    def attempt(self, edit: Edit) -> None:
        try:
            usables, self.done[edit.site] = self._mark(edit) if isinstance(edit, Marking) else self._unroll(edit)
        except Refusal as refusal:
            self.refused[edit.site] = str(refusal)
        else:
            self._imports.update(dict.fromkeys(statement for usable in usables for statement in usable.imports))

    def result(self) -> cst.Module:
        module = self.module.visit(self)
        if not self._imports:
            return module
        config = module.config_for_parsing
        added = [cst.parse_statement(text + module.default_newline, config) for text in self._imports]
        index = self._import_index()
        body = list(module.body)
        if not index:
            body[0] = body[0].with_changes(leading_lines=[cst.EmptyLine(), cst.EmptyLine(), *body[0].leading_lines])
        return module.with_changes(body=[*body[:index], *added, *body[index:]])

    def on_leave(self, original_node: Node, updated_node: Node) -> Node:
        change = self._changes.get(original_node)
        return change(updated_node) if change else updated_node  # type: ignore[return-value]

    def _mark(self, edit: Marking) -> tuple[list[Usable], str]:
        node, line, whole = self._nodes.get(edit.site.line), edit.site.line, edit.site.index < 0
        if edit.remedy.guard:
            check_use(self.names.scopes, edit.uses)
        raised = self._raised_guard(edit, node)
        if raised:
            edit = edit._replace(remedy=edit.remedy._replace(guard=False))
        usables = self._spell(edit, marks_only=not whole)
        texts = [usable.text for usable in usables]
        shown = " and ".join(f"@{' '.join(text.split())}" if whole else " ".join(text.split()) for text in texts)
        if whole and isinstance(node, Definition):
            self._changes[node] = partial(self._decorated, texts=texts, innermost=edit.innermost)
            deeds = [f"added {shown}"] * bool(shown)
            if raised:
                self._changes[self._nodes[edit.weak_guard]] = lambda _: raised
                deeds.append(f"raised its guard to {describe(edit.remedy.devices)}")
            return usables, " and ".join(deeds)
        if whole or not isinstance(node, cst.Decorator):
            raise Refusal("it has no definition of its own to mark")
        pytest = self._pytest(line)
        marks = texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
        values = {**self._values.get(node, {}), edit.site.index: marks}
        marked = mark_values(self.module, node, values, pytest.text.removesuffix(".mark"))
        self._values[node], self._changes[node] = values, lambda _: marked
        return [*usables, pytest], f"marked its GPU parameter with {shown}"

    def _raised_guard(self, edit: Marking, definition: cst.CSTNode | None) -> cst.Decorator | None:
        guard = self._nodes.get(edit.weak_guard)
        if isinstance(definition, Definition) and isinstance(guard, cst.Decorator) and guard in definition.decorators:
            return with_count(guard, most(edit.remedy.devices))
        return None

    def _unroll(self, edit: Unrolling) -> tuple[list[Usable], str]:
        pytest = self._pytest(edit.site.line)
        function, rewritten = unroll(self.module, self._nodes.get(edit.site.line), edit, pytest.text)
        line = self._positions[function].start.line
        check_wrappers(self.names.scopes, edit.site.path, line)
        check_values(self.names, expression(self.module.code_for_node(rewritten.decorators[0].decorator)), line)
        self._changes[function] = lambda _: rewritten
        return [pytest], "parametrized its loop over targets"

    def _spell(self, edit: Marking, marks_only: bool) -> list[Usable]:
        """The best decorators that can stand at the site. If there are none, the plainest one's reason is given."""
        spellings = list(edit.spellings)
        if not self._is_unittest(edit):
            spellings = [each for each in spellings if called(expression(each.text)) not in ("skipIf", "skipUnless")]
        reason = "no way to write its mark is known; set `guard` or `mark` under lint.fix"
        while True:
            chosen, rest = spell(edit.remedy, spellings)
            if rest.marks or rest.guard:
                raise Refusal(reason)
            usables = []
            for spelling in chosen:
                try:
                    usables.append(self.names.carry(spelling, edit.site.line))
                    marks = sorted(spelling.marks | usables[-1].marks)
                    check_registered(self.names.scopes, marks, edit.site.path, edit.plugins)
                    check_hooks(self.names.loaded(edit.site.line), marks, edit.plugins)
                    if marks_only and not usables[-1].is_mark:
                        raise Refusal(f"{spelling.text} cannot mark a single parameter")
                except Refusal as refusal:
                    reason = str(refusal)
                    spellings = [other for other in spellings if other != spelling]
            if all(spelling in spellings for spelling in chosen):
                return usables

    def _is_unittest(self, edit: Marking) -> bool:
        """Whether unittest's own skips would do. They come after any fixture, and mean nothing on a plain class."""
        if edit.holder is None:
            return False
        nodes = ir.walk(self.names.scopes.body(edit.holder.path))
        bases = [
            b for node in nodes if isinstance(node, ir.ClassDef) and node.line == edit.holder.line for b in node.bases
        ]
        return any((ir.dotted(base) or "").endswith("TestCase") for base in bases)

    def _pytest(self, line: int) -> Usable:
        return self.names.carry(_PYTEST, line)

    def _decorated(self, node: Definition, texts: Sequence[str], innermost: bool) -> Definition:
        config = self.module.config_for_parsing
        sources = [text.replace("\n", self.module.default_newline) for text in texts]
        added = [cst.Decorator(cst.parse_expression(source, config)) for source in sources]
        names = {self.module.code_for_node(decorator.decorator) for decorator in node.decorators}
        below = innermost or names & {"staticmethod", "classmethod"}
        return node.with_changes(decorators=[*node.decorators, *added] if below else [*added, *node.decorators])

    def _import_index(self) -> int:
        """After the imports at the top, or else after the docstring."""
        starts = [self._positions[statement].start.line for statement in self.module.body]
        return max(bisect_right(starts, self.names.last_import), self.module.get_docstring() is not None)
