#!/bin/sh
# Installs the real servers and tools that the tests run against, unless they are there already.
set -eu
missing=""
for pair in influxd:influxdb chromium:chromium chromium-headless-shell:chromium-headless-shell \
    prometheus:prometheus promtool:prometheus \
    systemd-analyze:systemd docker-compose:docker-compose nginx:nginx; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair##*:}"
done
[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
    echo "The tests need these programs; install them with your package manager:$missing" >&2
    exit 1
fi
${SUDO:-} apt-get update -qq
# shellcheck disable=SC2086
${SUDO:-} env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
# Debian enables a web server on port 80 with the package. The tests start their own, on loopback.
case "$missing" in *nginx*)
    ${SUDO:-} systemctl disable nginx
    [ ! -d /run/systemd/system ] || ${SUDO:-} systemctl stop nginx
esac
