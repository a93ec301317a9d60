"""What lies outside the app: the clipboard, the mouse and other programs."""
