package settings

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"castellan/field"
	"castellan/internal/git/gittest"
)

const sampleSettings = `[signals.editing]
half_life = "5m"

[[worker]]
name = "fix"
command = ["./fix.sh"]
signal = "failure"
threshold = 2

[[policy]]
action = "allow"

[[ "policy" ]] # the second
zone = "secrets/**"
action = "deny"
`

func load(dir gittest.Worktree) (*Settings, error) {
	return Load(dir.At(FileName).Top, func(spelt string) (field.Scope, error) {
		zone, err := field.Clean(spelt)
		if err != nil {
			return field.Scope{}, err
		}
		return field.ParseScope(zone, func(string) field.Kind { return field.Missing })
	})
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	dir := gittest.Folder(t, t.TempDir())
	for _, content := range []string{sampleSettings, "\ufeff" + strings.ReplaceAll(sampleSettings, "\n", "\r\n"),
		strings.NewReplacer(`"deny"`, `" Deny"`, "5m", "5M", "secrets/", `./secrets\\`, "zone", "Zone").Replace(sampleSettings)} {
		s, err := load(dir.Write(FileName + "=" + content))
		if err != nil {
			t.Fatal(err)
		}
		if r := s.Policy[1]; r.Action != "deny" || r.Scope.String() != "secrets/**" || s.Topology.Nodes[0].Threshold != 2 ||
			s.Topology.HalfLife("editing") != field.HalfLife(5*time.Minute) {
			t.Errorf("%q is read as %+v", content, s)
		}
	}
}

func TestEveryFaultInTheFileNamesItsLine(t *testing.T) {
	dir := gittest.Folder(t, t.TempDir())
	for _, c := range []struct {
		line       int // is replaced by text
		text, says string
	}{
		{2, `half_life = 3600000`, "half-life"},
		{2, `halflife = "5m"`, "unknown key"},
		{3, `claims = 1`, "unknown key"},
		{3, `[signals.other]`, "half_life"},
		{2, "half_life = '5m'\n[signals.Editing]\nhalf_life = '1m'", "editing already has"},
		{5, `name = "fix`, ""},
		{6, `command = "./fix.sh"`, "a list"},
		{8, `threshold = 0`, "above 0"},
		{8, `threshold = "2"`, "a number"},
		{9, `parallel = 65`, "1 to 64"},
		{9, `cooldown = 30`, "duration"},
		{9, `name = "again"`, "already"},
		{12, `max_amount = 0`, "above 0"},
		{12, `rate = "fast"`, "60/m"},
		{12, `rate = 60`, "60/m"},
		{12, `tool = "[a"`, "glob"},
		{14, `zone = "/secrets"`, "outside"},
		{14, `zone = ["a", "b"]`, "a string"},
		{15, `action = "block"`, `"deny"`},
		{15, `action = “deny”`, ""},
	} {
		lines := strings.Split(sampleSettings, "\n")
		lines[c.line-1] = c.text
		_, err := load(dir.Write(FileName + "=" + strings.Join(lines, "\n")))
		if got := fmt.Sprint(err); !strings.Contains(got, fmt.Sprintf("%s:%d: ", FileName, c.line)) || !strings.Contains(got, c.says) {
			t.Errorf("%s on line %d: %v", c.text, c.line, err)
		}
	}
	_, err := load(dir.Write(FileName + "=policy = [\n{action = 'deny'},\n{action = 'no'},\n]"))
	if !strings.Contains(fmt.Sprint(err), ":3: ") {
		t.Errorf("a rule written inline: %v", err)
	}
	if err := os.Symlink("nowhere", dir.Write(FileName).At(FileName).Top); err != nil {
		t.Skip(err)
	}
	if _, err := load(dir); err == nil {
		t.Error("a broken link was taken for no policy")
	}
}
