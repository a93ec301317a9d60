#!/bin/sh
# Say no to whatever an agent waits for, so that a script never hangs. It ends with the agent.
set -eu
[ $# -gt 0 ] || { echo "usage: decline.sh session/SESSION/agent/AGENT" >&2; exit 2; }

# A quick agent may have been closed already.
stilts 9p read --follow "$1/statewait" 2>/dev/null | while read -r state id; do
    [ "$state" != waiting: ] || stilts 9p write "$1/ctl" "deny $id Nobody is there to ask."
done
