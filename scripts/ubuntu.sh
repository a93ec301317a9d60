#!/bin/sh
# The optional system packages, for Ubuntu and Debian. docs/install.md says what each is for.
set -eu

sudo=sudo
[ "$(id -u)" != 0 ] || sudo=
$sudo apt-get update
$sudo apt-get install --yes --no-install-recommends bubblewrap git ripgrep fonts-noto-core

if ! bwrap --ro-bind / / --unshare-all true; then
    echo "bubblewrap may not make namespaces here, so Stilts will use Landlock if it can." >&2
fi
