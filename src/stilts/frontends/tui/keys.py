"""The keys that work wherever the focus is in the conversation."""

from textual.binding import Binding, BindingType

_KEYS = (
    ("escape", "back", "Stop the run. First close a menu, or leave copy mode"),
    ("ctrl+c", "interrupt", "Stop the run, or clear the draft. Twice, leave"),
    ("ctrl+q", "app.quit", "Leave"),
    ("shift+tab", "next_approval_mode", "Change what runs unasked: auto, ask or all"),
    ("pageup", "pane('page(-1)')", "Scroll up"),
    ("pagedown", "pane('page(1)')", "Scroll down"),
    ("ctrl+home", "pane('jump(False)')", "Go to the start"),
    ("ctrl+end", "pane('jump(True)')", "Go to the end, and follow it"),
    ("alt+up,ctrl+up", "pane('choose(-1)')", "Select the block above"),
    ("alt+down,ctrl+down", "pane('choose(1)')", "Select the block below"),
    ("ctrl+o", "pane('fold')", "Open or close the selected block, or the last"),
    ("f3", "pane('fold_all')", "Open or close every block"),
    ("f1", "command('/help')", "Help"),
    ("f2", "inspect", "Show or hide the inspector"),
    ("ctrl+r", "refresh_inspector", "Refresh the inspector"),
    ("ctrl+l", "command('/model')", "Choose a model"),
    ("f4", "command('/sessions')", "Choose a session"),
    ("f5", "command('/retry')", "Send the last prompt again"),
    ("f6", "command('/mouse')", "Capture the mouse, or release it"),
    ("f7", "copy_mode", "Copy mode: hold the screen still, and release the mouse"),
    ("f8", "command('/copy')", "Copy the selected block, or the last answer"),
    ("ctrl+t", "command('/edit')", "Write the draft in your editor"),
    ("ctrl+g", "command('/diff')", "View this session's changes"),
)
KEYS: list[BindingType] = [Binding(*row, priority=True) for row in _KEYS]
