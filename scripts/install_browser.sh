#!/bin/sh
# Makes sure that the report's tests have a Chromium. Without one they skip and say why, except in CI.
for name in chromium chromium-browser google-chrome; do
    command -v "$name" >/dev/null && exit 0
done
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null && exit 0
fi
.venv/bin/playwright install chromium && exit 0
echo "Chromium could not be installed. Put one on PATH to run the report's browser tests." >&2
[ -z "$CI" ]
