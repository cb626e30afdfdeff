#!/bin/sh
# Makes sure that the tests of code tasks have a bubblewrap. Without one they skip and say why, except in CI.
command -v bwrap >/dev/null || [ -x .venv/bin/bwrap ] && exit 0
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq bubblewrap >/dev/null && exit 0
fi
for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null &&
        "$installer" create -q -y -p "$PWD/.venv/bubblewrap" --override-channels -c conda-forge bubblewrap &&
        ln -s ../bubblewrap/bin/bwrap .venv/bin/bwrap && exit 0
done
echo "bubblewrap could not be installed. Put bwrap on PATH to run the tests of code tasks." >&2
[ -z "$CI" ]
