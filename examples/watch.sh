#!/bin/sh
# Print an agent's state as it changes, and what it waits for. It ends when the agent is closed.
set -eu
[ $# -gt 0 ] || { echo "usage: watch.sh SESSION [AGENT]" >&2; exit 2; }
agent=session/$1/agent/${2:-main}
stilts 9p ls "$agent" >/dev/null

stilts 9p read --follow "$agent/statewait" | while IFS= read -r state; do
    printf '%s\n' "$state"
    case $state in waiting:*)
        stilts 9p read "$agent/ctl" | cat -v
        echo "To answer: stilts 9p write $agent/ctl allow ${state#waiting: }"
    esac
done
