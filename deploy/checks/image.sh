#!/bin/bash
# Builds the image with buildah, which needs no container engine, and uses it. Run as root.
#
# BASE_ROOT names a root file system with Python to build on; without it, debootstrap makes one.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker  # The OCI format drops health checks.
buildah() { command buildah --storage-driver vfs --root "$work/store" --runroot "$work/run" "$@"; }
check() { echo "image: $1"; }
trap 'echo "image: failed at line $LINENO" >&2' ERR

if [ -z "${BASE_ROOT:-}" ]; then
    BASE_ROOT=$work/root
    check "making a Debian base"
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates \
        bookworm "$BASE_ROOT" > /dev/null
fi
base=$(buildah from scratch)
buildah add --quiet "$base" "$BASE_ROOT" /
# pip in the build trusts the authorities that this machine trusts.
bundle=/etc/ssl/certs/ca-certificates.crt
buildah copy --quiet "$base" "$bundle" "$bundle"
buildah config --env "PIP_CERT=$bundle" "$base"
buildah commit --quiet --rm "$base" base > /dev/null

check "building"
buildah build --quiet --pull-never --build-arg BASE_IMAGE=localhost/base --tag runvitals . > /dev/null
container=$(buildah from --pull-never runvitals)
install -d -m 0755 "$work/logs" "$work/nothing"
# buildah has no read-only root, so the folders that anyone may write to are covered instead.
inside() {
    buildah run --volume "$work/logs:/logs:ro" --volume "$work/nothing:/tmp:ro" \
        --volume "$work/nothing:/var/tmp:ro" --volume "$work/nothing:/run/lock:ro" \
        --env RUNVITALS_LISTEN="127.0.0.1:${port:-0}" "$container" -- "$@"
}

check "it runs as a user who can write nowhere but to the state folder"
[ "$(inside id -u)" = 10001 ]
writable=$(inside bash -c 'find / -xdev -writable -not -type l 2> /dev/null; true')
[ "$writable" = /var/lib/runvitals ] || { echo "writable: $writable"; exit 1; }

check "it has a health check, and no PyTorch"
buildah inspect --type image --format '{{.Docker.Config.Healthcheck.Test}}' runvitals | grep -q healthcheck
inside python3 -c 'import importlib.util as u; assert u.find_spec("numpy") and not u.find_spec("torch")'

check "it finds the reward collapse in a log"
inside python3 -c 'from monitor.simulate.trainers import log
print(*log("deepspeed-chat", failure="reward_collapse"), sep="", end="")' > "$work/train.log"
install -m 0644 "$work/train.log" "$work/logs/"
inside bash -c 'runvitals scan --json /logs/train.log; [ $? = 1 ]' > "$work/report.json"
grep -Eq '"kind": ?"reward_collapse"' "$work/report.json"

check "the daemon keeps its state and draws the run; the health check passes only while it is up"
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
inside bash -ec '
    healthy() { python3 -I /opt/runvitals/healthcheck.py 2> /dev/null; }
    drawn() {
        python3 -c "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())" \
            "http://$RUNVITALS_LISTEN/run?name=train" 2> /dev/null | grep -q "Reward collapse"
    }
    if healthy; then exit 1; fi
    timeout 90 runvitals watch /logs > /dev/null &
    for _ in {1..60}; do drawn && break; sleep 1; done
    drawn
    healthy
    kill $!
    wait $!
    [ -s /var/lib/runvitals/state.db ]'
check "passed; runvitals and its libraries take $(inside du -sm /opt/runvitals | cut -f1) MiB"
