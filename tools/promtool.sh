#!/bin/sh
# Runs promtool: the one on PATH, or else Debian's, which it unpacks into bin/. That
# needs no root, installs nothing and starts no service.
set -eu
bin=$(cd "$(dirname "$0")/.." && pwd)/bin

fetch() (
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	mkdir -p lists/partial cache
	# Package lists of its own, since only root can update the system's.
	set -- -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)"
	apt-get "$@" update
	# Newer releases have moved it to a package of its own.
	apt-get "$@" download promtool 2>/dev/null || apt-get "$@" download prometheus
	dpkg-deb -x ./*.deb files
	mkdir -p "$bin"
	mv files/usr/bin/promtool "$bin/promtool"
)

if command -v promtool >/dev/null; then
	exec promtool "$@"
fi
if [ ! -x "$bin/promtool" ]; then
	if ! command -v apt-get >/dev/null; then
		echo "THE ALERT RULES ARE NOT CHECKED: put promtool, from Prometheus, on PATH." >&2
		[ "${CI-}" != true ]
		exit
	fi
	fetch
fi
exec "$bin/promtool" "$@"
