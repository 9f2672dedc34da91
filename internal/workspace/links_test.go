package workspace

import (
	"os"
	"path/filepath"
	"testing"
)

func TestALinkIsItsTargetsZone(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "lib", "real"), 0o755); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"l": "lib", "lib/alias": "real", "lib/up": "..", "out": t.TempDir(), "loop": "loop"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip(err)
		}
	}
	outside := filepath.Join(t.TempDir(), "in")
	if err := os.Symlink(filepath.Join(dir, "lib"), outside); err != nil {
		t.Fatal(err)
	}
	w, err := Find(dir, true)
	if err != nil {
		t.Fatal(err)
	}
	for spelt, want := range map[string]string{
		"l/alias/new.go": "lib/real/new.go", "l/up/l/up/l": "lib", "lib/up": ".", "l/*.go": "lib/*.go",
		"out/file": "out/file", "loop": "loop", ".": ".", "x": "x", filepath.Join(dir, "l", "alias"): "lib/real",
		filepath.Join(outside, "alias", "new", "a.go"): "lib/real/new/a.go",
	} {
		if got, err := w.Zone(spelt); got != want || err != nil {
			t.Errorf("%s is the zone %q, %v; want %q", spelt, got, err, want)
		}
	}
}
