#!/bin/sh
# Builds Castellan, and shows its main job in a throw-away folder: one process
# deposits a signal, another reads it, and a live episode counts it.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -C "$(dirname "$0")/../.." -o "$work/castellan" ./cmd/castellan
mkdir "$work/project"
export PATH="$work:$PATH" CASTELLAN_ROOT="$work/project" CASTELLAN_STORE=

call() {
	printf '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s","arguments":%s}}\n' "$1" "$2" |
		castellan mcp | sed 's/,"content":.*/,...}}/'
}

echo "1. An episode starts. Its worker waits for coordination on grid, and then for a word to finish."
castellan run --id demo --goal "coordinate on grid" --plugin shell --mcp --timeout 1m -- sh -c '
	castellan call deposit_signal zone=demo signal=started
	castellan call wait_signal zone=grid signal=coordination threshold=2
	castellan call wait_signal zone=demo signal=finish' >"$work/summary" 2>"$work/progress" &
castellan call wait_signal zone=demo signal=started >/dev/null

printf '\n2. One process deposits, through castellan mcp:\n'
call castellan_deposit_signal '{"zone":"grid","signal":"coordination","amount":2.0}'

printf '\n3. Another reads it:\n'
call castellan_read_field '{"zone":"grid"}'

printf '\n4. The episode has counted it, beside the two marks that paced this demo:\n'
castellan call deposit_signal zone=demo signal=finish >/dev/null
wait $!
cat "$work/progress"
grep -o '{"tick":[0-9]*,"zone":"grid"[^}]*}' "$CASTELLAN_ROOT/.castellan/episodes/demo.json"
