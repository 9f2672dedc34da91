package reply

import (
	"strings"
	"testing"
)

func TestClipFitsAnyRoom(t *testing.T) {
	for _, s := range []string{"plain words", `"\\`, "\x01", "日本語"} {
		for room := range 40 {
			got := Clip(strings.Repeat(s, 50), room)
			if need := Size(got) - Size(""); need > max(room, len("…")) || !strings.HasSuffix(got, "…") {
				t.Errorf("%q in %d bytes is %q, which takes %d", s, room, got, need)
			}
		}
	}
}
