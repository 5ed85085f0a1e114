#!/bin/bash
# Has a real Kubernetes API server, started on loopback for this alone, accept the manifests.
# Needs etcd, kube-apiserver, kubectl, docker-compose and openssl on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

for program in etcd kube-apiserver kubectl docker-compose openssl; do
    command -v "$program" > /dev/null || { echo "manifests: $program is not on PATH" >&2; exit 1; }
done

work=$(mktemp -d)
servers=()
stop() {
    kill -KILL "${servers[@]}" 2> /dev/null || true
    wait 2> /dev/null
    rm -rf "$work"
}
trap stop EXIT
check() { echo "manifests: $1"; }

read -r client peer api < <(python3 -c 'import socket
print(*(s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in "abc"]))')
token=$(openssl rand -hex 16)
echo "$token,check,check,system:masters" > "$work/tokens.csv"
openssl genrsa -out "$work/accounts.key" 2048 2> /dev/null

etcd --data-dir "$work/etcd" --listen-peer-urls "http://127.0.0.1:$peer" \
    --listen-client-urls "http://127.0.0.1:$client" \
    --advertise-client-urls "http://127.0.0.1:$client" > "$work/etcd.log" 2>&1 &
servers+=($!)
kube-apiserver --etcd-servers "http://127.0.0.1:$client" --cert-dir "$work" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$api" \
    --endpoint-reconciler-type none --token-auth-file "$work/tokens.csv" \
    --authorization-mode RBAC --service-account-issuer check \
    --service-account-key-file "$work/accounts.key" \
    --service-account-signing-key-file "$work/accounts.key" > "$work/api.log" 2>&1 &
servers+=($!)

kubectl() {
    command kubectl --kubeconfig /dev/null --cache-dir "$work/cache" --token "$token" \
        --server "https://127.0.0.1:$api" --certificate-authority "$work/apiserver.crt" "$@"
}
accept() { kubectl apply --dry-run=server --validate=strict --warnings-as-errors "$@"; }

until kubectl get --raw /readyz > /dev/null 2>&1; do
    if ((SECONDS > 120)); then tail "$work/etcd.log" "$work/api.log"; exit 1; fi
    sleep 1
done
check "$(kube-apiserver --version) is up"
kubectl apply -f checks/podmonitor-crd.yaml -f kubernetes/daemonset/namespace.yaml > /dev/null
kubectl wait --for condition=established -f checks/podmonitor-crd.yaml > /dev/null
kubectl label namespace default pod-security.kubernetes.io/warn=restricted > /dev/null

check "the Jobs meet the restricted Pod Security Standard"
accept -k kubernetes/sidecar
accept -k kubernetes/retrain
accept -f kubernetes/secret.example.yaml

check "the DaemonSet is accepted, also with the PodMonitor"
cp -r kubernetes "$work/"
sed -i 's/^# components:/components:/' "$work/kubernetes/daemonset/kustomization.yaml"
accept -k kubernetes/daemonset
accept -k "$work/kubernetes/daemonset" | grep podmonitor

check "only its hostPath volumes and its init container's user keep it from being restricted"
init='\(container "open-state" [^)]*\)'
kubectl apply --dry-run=server -f kubernetes/daemonset/daemonset.yaml 2>&1 |
    grep -E "latest\": restricted volume types \([^)]*\), runAsNonRoot != true $init, runAsUser=0 $init\$"

check "the compose file is valid"
docker-compose -f compose.yaml config --quiet
check "passed"
