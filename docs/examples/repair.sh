#!/bin/sh
# Makes a Go repository with a fault in each of 8 packages, and has a run mend it.
# The tests' output names only test files; each fault lies in a file beside one.
#
#   repair.sh FOLDER [flags of castellan run...]
set -eu
mkdir "$1"
cd "$1"
shift
git init -q
printf 'module shop\n\ngo 1.22\n' >go.mod
for package in auth billing cart catalog mail orders search users; do
	mkdir $package
	printf 'package %s\n\nfunc Double(n int) int { return n + 2 }\n' $package >$package/double.go
	cat >$package/all_test.go <<END
package $package

import "testing"

func TestDouble(t *testing.T) {
	if got := Double(5); got != 10 {
		t.Errorf("got %d, want 10", got)
	}
}
END
done

# The fixer takes a second, and mends only the zone that it was woken for.
cat >fix.sh <<'END'
sleep 1
file=$CASTELLAN_ZONE/double.go
sed 's/n + 2/n * 2/' "$file" >"$file.new" && mv "$file.new" "$file"
END

castellan run --goal "make the tests pass" --until "go test ./..." "$@" -- sh fix.sh
