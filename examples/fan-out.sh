#!/bin/sh
# Give each question about the current folder to a child agent of its own, and gather the answers.
set -eu
[ $# -gt 0 ] || { echo "usage: fan-out.sh QUESTION..." >&2; exit 2; }

quoted=$(pwd | sed "s/'/'\\\\''/g")
session=session/$(stilts 9p write session/new "cwd='$quoted'")
trap 'stilts 9p rm "$session"' EXIT
trap 'exit 130' INT TERM

number=0
for question; do
    number=$((number + 1))
    child=$(stilts 9p write "$session/agent/new" "name=worker$number")
    stilts 9p write "$session/agent/$child/prompt" "$question"
    "$(dirname "$0")/decline.sh" "$session/agent/$child" &
done

number=0 status=0
for question; do
    number=$((number + 1))
    printf '## %s\n' "$question"
    stilts 9p read "$session/agent/worker$number/result" || status=1
done
exit $status
