package text

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Clip("short", 5), "short"},
		{Clip("日本語の文", 10), "日本…"},
		{Line("a\x1b[2J\r\nb\u009b\u202e"), "a\ufffd[2J b\ufffd\ufffd"},
		{Block("a\r\n\tb\a"), "a\n\tb\ufffd"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestNearest(t *testing.T) {
	names := []string{"zone", "signal", "timeout_seconds"}
	for word, want := range map[string]string{"singal": "signal", "timeout": "timeout_seconds", "Zones": "zone"} {
		if got := Nearest(word, names, 1); !slices.Equal(got, []string{want}) {
			t.Errorf("Nearest(%q) = %v, want %s", word, got, want)
		}
	}
}

func TestReader(t *testing.T) {
	for _, saved := range []string{"é", "\ufeffé", "\xff\xfe\xe9\x00"} {
		if got, err := io.ReadAll(Reader(strings.NewReader(saved))); err != nil || string(got) != "é" {
			t.Errorf("%q reads as %q, %v", saved, got, err)
		}
	}
}
