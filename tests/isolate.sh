#!/bin/sh
# Runs a command in a network namespace that has only loopback, where the machine allows one, so
# that the real agent CLIs and the browser can reach the fakes and nothing else.
if [ "$(id -u)" = 0 ]; then set -- "" "$@"; else set -- "--map-current-user --keep-caps" "$@"; fi
as_user=$1
shift
# The capabilities that bring loopback up are dropped again: bubblewrap refuses to start with them.
drop=${as_user:+setpriv --ambient-caps=-all --inh-caps=-all}
if unshare --net $as_user sh -c "ip link set lo up && $drop true" 2>/dev/null; then
    export LOOPBACK_ONLY=1
    exec unshare --net $as_user sh -c "ip link set lo up && exec $drop \"\$@\"" sh "$@"
fi
echo "No network namespace can be had here, so the tests share this machine's network." >&2
exec "$@"
