"""Tree-sitter queries for definitions, calls and imports.

A definition is captured under the name of its kind, with its @name and perhaps its @owner. Where
two patterns capture one node, the earlier wins. A @scope only qualifies what stands inside it,
and a @closure only makes its variables local.
"""

_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @class
(expression_statement (assignment left: (identifier) @name)) @constant
(type_alias_statement left: (type (identifier) @name)) @type
(call function: [(identifier) @call (attribute attribute: (_) @call)])
(decorator [(identifier) @call (attribute attribute: (_) @call)])
(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement module_name: (_) @import)
(import_from_statement
  module_name: (_) @import name: [(dotted_name) @member (aliased_import name: (_) @member)])
"""

_LAMBDA = "[(arrow_function) (function_expression) (generator_function)]"
_ECMASCRIPT = f"""
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @class
(assignment_expression right: (class name: (_) @name)) @class
(method_definition name: (_) @name) @method
(variable_declarator name: (identifier) @name value: {_LAMBDA}) @function
(variable_declarator name: (identifier) @name value: (class)) @class
(variable_declarator name: (identifier) @name value: (_)) @constant
(pair key: (property_identifier) @name value: {_LAMBDA}) @method
((assignment_expression left: (_) @target right: (function_expression name: (_) @name)) @function
  (#eq? @target "module.exports"))
(assignment_expression
  left: (member_expression object: (_) @owner property: (_) @name) right: {_LAMBDA}) @function
(program (expression_statement (assignment_expression
  left: (member_expression object: (_) @owner property: (_) @name)
  right: [(number) (string) (object) (array) (binary_expression) (call_expression)]) @constant))
(arguments (function_expression name: (_) @name) @function)
(arguments {_LAMBDA} @closure)
(call_expression function: [(identifier) @call (member_expression property: (_) @call)])
(new_expression constructor: [(identifier) @call (member_expression property: (_) @call)])
(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(call_expression function: [(identifier) (import)] @loader
  arguments: (arguments . (string (string_fragment) @import))
  (#any-of? @loader "require" "import"))
"""

_JAVASCRIPT = f"""{_ECMASCRIPT}
(field_definition property: (_) @name value: {_LAMBDA}) @method
(field_definition property: (_) @name) @constant
"""

_TYPESCRIPT = f"""{_ECMASCRIPT}
(public_field_definition name: (_) @name value: {_LAMBDA}) @method
(public_field_definition name: (_) @name) @constant
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(type_alias_declaration name: (_) @name) @type
(function_signature name: (_) @name) @function
(method_signature name: (_) @name) @method
(abstract_method_signature name: (_) @name) @method
(interface_body (property_signature name: (_) @name) @constant)
"""

_GO = """
(function_declaration name: (_) @name) @function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @method
(type_spec name: (_) @name type: [(struct_type) (interface_type)]) @class
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(func_literal) @closure
(method_elem name: (_) @name) @method
(field_declaration name: (_) @name) @constant
(const_spec name: (identifier) @name) @constant
(var_spec name: (identifier) @name) @constant
(call_expression function: [(identifier) @call (selector_expression field: (_) @call)])
(import_spec path: (_) @import)
"""

_RUST = """
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(struct_item name: (_) @name) @class
(enum_item name: (_) @name) @class
(union_item name: (_) @name) @class
(trait_item name: (_) @name) @class
(type_item name: (_) @name) @type
(impl_item type: (_) @name) @scope
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @constant
(field_declaration name: (_) @name) @constant
(enum_variant name: (_) @name) @constant
(call_expression function:
  [(identifier) @call (field_expression field: (_) @call) (scoped_identifier name: (_) @call)])
(macro_invocation macro: (identifier) @call)
(token_tree (identifier) @call . (token_tree . "("))
(use_declaration argument: (_) @import)
(mod_item name: (_) @import !body)
"""

_C = """
(function_definition declarator: (_) @name) @function
(preproc_function_def name: (_) @name) @function
(preproc_def name: (_) @name value: (_)) @constant
(type_definition type: (_ body: (_)) declarator: (_) @name) @class
(type_definition declarator: (_) @name) @type
(struct_specifier name: (_) @name body: (_)) @class
(union_specifier name: (_) @name body: (_)) @class
(enum_specifier name: (_) @name body: (_)) @class
(enumerator name: (_) @name) @constant
(declaration declarator: (init_declarator) @name) @constant
(call_expression function: [(identifier) @call (field_expression field: (_) @call)])
(preproc_include path: (_) @import)
"""

_JAVA = """
(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(annotation_type_declaration name: (_) @name) @class
(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @method
(field_declaration declarator: (variable_declarator name: (_) @name)) @constant
(constant_declaration declarator: (variable_declarator name: (_) @name)) @constant
(enum_constant name: (_) @name) @constant
(method_invocation name: (_) @call)
(object_creation_expression type: [(type_identifier) @call (generic_type (type_identifier) @call)])
(import_declaration (scoped_identifier) @import)
"""

PATTERNS = {
    "python": _PYTHON,
    "javascript": _JAVASCRIPT,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "go": _GO,
    "rust": _RUST,
    "c": _C,
    "java": _JAVA,
}
