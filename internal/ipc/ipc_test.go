package ipc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALockThatWasGivenUpOnIsNotKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	unlock, err := Lock(t.Context(), path)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := Lock(ctx, path); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second lock: %v", err)
	}
	unlock()
	unlock, err = Lock(t.Context(), path)
	must(t, err)
	unlock()
}

func TestBeacon(t *testing.T) {
	b := Beacon(filepath.Join(t.TempDir(), "holders", "a"))
	out, err := b.Light()
	must(t, err)
	longAgo := time.Now().Add(-time.Hour)
	must(t, os.Chtimes(string(b), longAgo, longAgo))
	if !b.Lit() || b.Sweep() {
		t.Fatal("a live beacon was taken for dead")
	}
	go out()
	if must(t, b.Wait()); b.Lit() {
		t.Fatal("Wait returned while the beacon was lit")
	}
}

func TestCacheSeesEveryChange(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var c Cache[string]
	loads := 0
	want := func(content string) {
		t.Helper()
		got, _ := c.Get(path, func() (string, error) {
			data, _ := os.ReadFile(path)
			loads++
			return string(data), nil
		})
		if got != content {
			t.Fatalf("got %q, want %q", got, content)
		}
	}
	want("")
	for _, content := range []string{"a", "b", "c"} { // within one tick of the file system's clock
		must(t, os.WriteFile(path, []byte(content), 0o600))
		want(content)
	}
	longAgo := time.Now().Add(-time.Hour)
	must(t, os.Chtimes(path, longAgo, longAgo))
	want("c")
	loads = 0
	if want("c"); loads != 0 {
		t.Error("an unchanged file was read again")
	}
	must(t, os.Remove(path))
	want("")
}
