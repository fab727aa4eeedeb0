"""Finds definitions in a syntax tree. The grammars name their nodes alike, so one reader serves them all."""

import re
from dataclasses import replace

lazy from tree_sitter import Node

from midthought.salvage.code.definition import Definition, Kind
from midthought.salvage.code.grammars import parse
from midthought.salvage.code.layout import with_preamble
from midthought.salvage.code.lines import WORD, Lines, is_elision, margin

_NODES: dict[Kind, str] = {
    "function": "function_definition function_declaration generator_function_declaration function_item "
    "method_declaration method_definition constructor_declaration macro_definition function_signature_item",
    "container": "class_definition class_declaration abstract_class_declaration class_specifier impl_item trait_item "
    "mod_item namespace_definition internal_module record_declaration",
    "type": "type_spec type_alias struct_item enum_item type_item struct_specifier enum_specifier type_definition "
    "interface_declaration enum_declaration type_alias_declaration",
    "value": "assignment variable_declarator const_item static_item var_spec const_spec init_declarator preproc_def "
    "preproc_function_def field_definition public_field_definition",
}
_KINDS = {node: kind for kind, nodes in _NODES.items() for node in nodes.split()}
_WRAPPERS = re.split(
    " ",
    "decorated_definition export_statement template_declaration expression_statement lexical_declaration declaration "
    "variable_declaration type_declaration var_declaration const_declaration field_declaration ambient_declaration",
)
_TRANSPARENT = ("preproc_ifdef", "preproc_if", "preproc_else", "linkage_specification", "declaration_list")
_FUNCTION_VALUES = ("arrow_function", "function_expression")
_ONLY_IN_A_CLASS = ("java", "javascript", "typescript", "tsx", "cpp")
_TAKES_SELF = re.compile(r"\(\s*(?:&(?:'\w+ )?)?(?:mut )?(?:self|cls)\b")
_DEEPEST = 20


def in_file(lines: Lines, language: str) -> tuple[Definition, ...]:
    return _children(parse("\n".join(lines), language).root_node, lines, 0)


def in_draft(lines: Lines, language: str) -> tuple[Definition, ...]:
    """Nothing for a draft that does not parse: only its context can place it."""
    text = _with_elisions_as("", lines)
    if language == "python" and not parse(filled := _with_elisions_as("...", lines), language).root_node.has_error:
        text = filled
    if not (root := parse(text, language).root_node).has_error:
        return tuple(replace(each, needs_owner=_is_method(each, lines, language)) for each in _children(root, lines, 0))
    if language in _ONLY_IN_A_CLASS and not (root := parse(f"class A {{ {text}\n}};", language).root_node).has_error:
        body = root.named_children[0].child_by_field_name("body")
        return tuple(replace(each, needs_owner=True) for each in _children(body, lines, 0))
    return ()


def _with_elisions_as(filler: str, lines: Lines) -> str:
    return "\n".join(margin(line) + filler if is_elision(line) else line for line in lines)


def _is_method(definition: Definition, lines: Lines, language: str) -> bool:
    if language == "java":
        return definition.kind in ("function", "value")
    header = "".join(lines[definition.start : definition.head + 2])
    takes_self = bool(_TAKES_SELF.search(header)) or "@staticmethod" in header
    return definition.kind == "function" and language in ("python", "rust") and takes_self


def _children(parent: Node | None, lines: Lines, level: int) -> tuple[Definition, ...]:
    found: list[Definition] = []
    for node in parent.named_children if parent and level < _DEEPEST else ():
        if node.type in _TRANSPARENT:
            found += _children(node, lines, level + 1)
        elif (each := _definition(node, lines, level)) and (not found or each.head >= found[-1].end):
            found.append(replace(each, start=max(each.start, found[-1].end)) if found else each)
    return tuple(found)


def _definition(outer: Node, lines: Lines, level: int) -> Definition | None:
    node = _unwrapped(outer, lines)
    if node is None:
        return None
    name, kind, body = _declaration(node)
    if not name:
        return None
    row, column = outer.end_point
    start, end = with_preamble(lines, outer.start_point[0]), min(row + 1 if column else row, len(lines))
    head = (node.child_by_field_name("name") or node).start_point[0]
    members = _children(body, lines, level + 1) if kind == "container" else ()
    receiver = WORD.findall(_text(node.child_by_field_name("receiver")).partition("[")[0])
    return Definition(name, kind, start, head, end, members, "".join(receiver[-1:]))


def _unwrapped(node: Node, lines: Lines) -> Node | None:
    while node.type in _WRAPPERS:
        inner = [each for each in node.named_children if each.type in (*_KINDS, *_WRAPPERS)]
        if not inner or lines[node.start_point[0]].rstrip() in ("var (", "const (", "type ("):
            return None
        node = inner[-1]
    return node if node.type in _KINDS else None


def _declaration(node: Node) -> tuple[str, Kind, Node | None]:
    kind, body, value = _KINDS[node.type], node.child_by_field_name("body"), node.child_by_field_name("value")
    if kind == "type" and body and any(each.type == "method_declaration" for each in body.named_children):
        kind = "container"
    if node.type == "impl_item":
        parts = (_text(node.child_by_field_name(field)) for field in ("trait", "type"))
        return " for ".join(filter(None, (next(parts), next(parts).partition("<")[0]))), kind, body
    if body is None and (kind == "container" or node.type.endswith("_specifier")):
        return "", kind, None
    named = node
    while inner := _named_by(named):
        named = inner
    name = _text(named) if named is not node else ""
    is_function = value is not None and value.type in _FUNCTION_VALUES
    return name if re.fullmatch(r"[\w$#:~]+", name) else "", "function" if is_function else kind, body


def _named_by(node: Node) -> Node | None:
    if node.type == "reference_declarator":
        return node.named_children[0]
    fields = ("name", "property") if node.type.endswith("field_definition") else ("name", "declarator", "left")
    found = next(filter(None, map(node.child_by_field_name, fields)), None)
    return None if node.type == "qualified_identifier" else found


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
