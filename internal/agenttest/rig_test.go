package agenttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachCLIFollowsTheScript(t *testing.T) {
	for cli, args := range map[CLI][]string{
		Claude:   {"-p"},
		Codex:    {"exec", "--skip-git-repo-check", "-"},
		Gemini:   {"--skip-trust"},
		Opencode: {"run"},
	} {
		t.Run(string(cli), func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "riddle.txt")
			Run(t, func(c Conversation) Step {
				if len(c.Results) == 1 && strings.Contains(c.Prompt, "the riddle") && strings.Contains(c.Results[0], "six sevens") {
					return Say("forty-two")
				}
				return c.Next(c.Read(file))
			}, func(r *Rig) {
				r.must(os.WriteFile(file, []byte("six sevens\n"), 0o600))
				cmd := r.Command(filepath.Dir(file), string(cli), args...)
				cmd.Stdin = strings.NewReader("Solve the riddle.")
				if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "forty-two") {
					t.Errorf("%v\n%s", err, out)
				}
			})
		})
	}
}
