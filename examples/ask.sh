#!/bin/sh
# One question about the current folder, through a running `stilts serve`.
set -eu
[ $# -gt 0 ] || { echo "usage: ask.sh QUESTION" >&2; exit 2; }

quoted=$(pwd | sed "s/'/'\\\\''/g")
session=session/$(stilts 9p write session/new "cwd='$quoted'")
trap 'stilts 9p rm "$session"' EXIT
trap 'exit 130' INT TERM

stilts 9p write "$session/agent/main/prompt" "$*"
"$(dirname "$0")/decline.sh" "$session/agent/main" &
stilts 9p read "$session/agent/main/result"
