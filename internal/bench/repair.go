package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// repair times the manual's worked example: a whole run, with its checks.
func repair(b *bench) {
	cache := must(exec.CommandContext(b.ctx, "go", "env", "GOCACHE").Output())
	w := b.newWorkspace(size{}, "GOCACHE="+strings.TrimSpace(string(cache)))
	with := func(workers, where string) lap {
		return func() time.Duration {
			out, _ := w.exec("", "sh", must(filepath.Abs("../../docs/examples/repair.sh")), "../"+w.unique(), "--workers", workers, where, "--json")
			record := decode[struct{ Started, Ended time.Time }](out)
			return record.Ended.Sub(record.Started)
		}
	}
	t := b.race(0, with("4", "--in-place"), with("1", "--in-place"), with("4", "--isolate"), with("1", "--isolate"))
	say("Faults in 8 packages, `go test ./...` as the check, and a fixer that takes a second.")
	table("Figure", "Four workers", "One", "Ratio", "Target")
	compare("The whole run", t[0], t[1], 0.4)
	compare("The whole run, in slots", t[2], t[3], 0.4)
	oneCause(w)
}

// sevenFailures makes a module in which one wrong condition fails seven packages, and runs four workers on it.
// With $2 set to "hidden", the packages share the condition through a file, and not an import.
const sevenFailures = `set -eu
mkdir "$1"; cd "$1"; git init -q
printf 'module shop\n\ngo 1.22\n' >go.mod
for package in auth billing cart catalog mail orders valid; do
	mkdir $package
	if [ "$2" = hidden ]; then
		printf 'package %s\n\nimport "os"\n\nfunc Ok(n int) bool { rule, _ := os.ReadFile("../rule.txt"); return string(rule) == "n > 0" }\n' $package
	elif [ $package = valid ]; then
		printf 'package valid\n\nfunc Ok(n int) bool { return n < 0 }\n'
	else
		printf 'package %s\n\nimport "shop/valid"\n\nfunc Ok(n int) bool { return valid.Ok(n) }\n' $package
	fi >$package/ok.go
	printf 'package %s\n\nimport "testing"\n\nfunc TestOk(t *testing.T) {\n\tif !Ok(1) {\n\t\tt.Error("1 is not ok")\n\t}\n}\n' $package >$package/ok_test.go
done
printf 'n < 0' >rule.txt
# Two zones' workers find the cause, in a second. The others give up sooner, or would search for a minute.
cat >fix.sh <<'END'
case $CASTELLAN_ZONE in
valid | cart) sleep 1; printf 'n > 0' >rule.txt; sed 's/n < 0/n > 0/' valid/ok.go >new && mv new valid/ok.go ;;
auth) ;;
*) sleep 60 ;;
esac
END
git add .; git commit -qm start
shift 2
castellan run --goal "make the tests pass" --until "go test ./..." --workers 4 --json "$@" -- sh fix.sh`

// oneCause counts the wakes that one fault costs when it fails many zones.
func oneCause(w *workspace) {
	say("One wrong condition that fails 7 packages, and four workers.")
	table("Figure", "Wakes", "Target")
	for _, c := range []struct {
		name, cause, where string
		most               int
	}{
		{"Go's imports show the cause", "imported", "--in-place", 1}, {"Imports show it, in slots", "imported", "--isolate", 1},
		{"Nothing shows it", "hidden", "--in-place", 4}, {"Nothing shows it, in slots", "hidden", "--isolate", 4},
	} {
		out, _ := w.exec("", "sh", "-c", sevenFailures, "sh", "../"+w.unique(), c.cause, c.where)
		wakes := len(decode[struct{ Wakes []struct{} }](out).Wakes)
		row(c.name, wakes, atMost(wakes, c.most))
	}
}
