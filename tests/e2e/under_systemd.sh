#!/bin/sh
# Starts a real `systemd --user` in namespaces of its own, and runs a command beside it. Needs root.
#   under_systemd.sh SCRATCH COMMAND...
set -e
if [ "$1" != --inside ]; then
    mkdir "$1/cgroup"
    exec unshare --mount sh -c '
        mount -t cgroup2 none "$1/cgroup"
        parent=$1/cgroup$(sed -n "s/^0:://p" /proc/self/cgroup)
        group=$parent/nightdesk-test-$$
        mkdir "$group"
        sh -c "echo 0 >\"$group/cgroup.procs\"; exec \"\$@\"" sh \
            unshare -m -C -p -f -n --kill-child --mount-proc "$0" --inside "$@"
        status=$?
        find "$group" -depth -type d -exec rmdir {} + 2>/dev/null
        exit $status' "$0" "$@"
fi
scratch=$2
shift 2
ip link set lo up
mount -t tmpfs none /run
mount --make-shared /run # as on a booted machine; credentials are handed over by propagation
mount -t cgroup2 none /sys/fs/cgroup
export XDG_RUNTIME_DIR=/run/user/0
mkdir -p /run/systemd/system /run/systemd/unit-root "$XDG_RUNTIME_DIR"
PATH=/usr/bin:/bin /lib/systemd/systemd --user >"$scratch/systemd.log" 2>&1 &
for _ in $(seq 100); do systemctl --user list-units >/dev/null 2>&1 && break || sleep 0.1; done
"$@"
