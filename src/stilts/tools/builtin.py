"""The tools that come with Stilts."""

from stilts.tools import code, commands, editing, reading, relations

TOOLS = (
    reading.read_file,
    reading.search_code,
    reading.list_files,
    editing.edit_file,
    editing.write_file,
    commands.run_shell,
    editing.batch_edit,
    editing.apply_unified_patch,
    editing.move_file,
    editing.delete_file,
    commands.verify,
    commands.run_python,
    code.search_index,
    code.semantic_code_search,
    code.codebase_map,
    relations.symbol_context,
    relations.code_graph,
    relations.impact_map,
    code.index_workspace,
    code.index_code_semantics,
)
