"""Stand-ins for llama.cpp's programs, which answer questions about themselves and serve nothing."""

import sys

import pytest

needs_scripts = pytest.mark.skipif(sys.platform == "win32", reason="runs a script as a program")

USUAL_OPTIONS = (
    "--ctx-size --threads --threads-batch --parallel --batch-size --ubatch-size --cache-ram "
    "--api-key-file --gpu-layers"
)


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def llama_server(folder, options=USUAL_OPTIONS, devices="", otherwise="exit 1"):
    return script(
        folder / "llama-server",
        f"""case "$1" in
  --help) printf '%s\\n' {options} ;;
  --list-devices) echo 'Available devices:'; echo '{devices}' ;;
  *) {otherwise} ;;
esac""",
    )
