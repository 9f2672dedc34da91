package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

// recall times what must not slow down as notes pile up, and how long importing them keeps another writer waiting.
func recall(b *bench) {
	small, large := b.newWorkspace(size{zones: usual.zones}), b.newWorkspace(size{zones: usual.zones})
	small.importNotes(b.scaled(usual.notes))
	took, longest := large.importNotes(b.scaled(tenfold.notes))
	say("%d notes of %d words, with no claim, task or other worktree. A prompt has 20 words, and a failed command's output 2,000.", b.scaled(tenfold.notes), noteWords)
	alone()
	row("Importing them", took, "")
	bound("Another writer's longest wait meanwhile", longest, 750*time.Millisecond)

	besidePeer("mcp-go's start")
	for _, cue := range []struct {
		name, event, members string
		words                int
	}{
		{"a prompt", "UserPromptSubmit", `"prompt":%q`, 20},
		{"a failed command", "PostToolUseFailure", `"tool_name":"Bash","tool_input":{"command":"make"},"error":"Exit code 1\n%s"`, 2000},
	} {
		t := b.race(2*time.Second, func() time.Duration {
			return event{name: cue.name, host: "claude", event: cue.event, members: fmt.Sprintf(cue.members, large.words(cue.words))}.fire(large, large.agent())
		}, large.startLap(b.mcpgo))
		if r := over(t[0], t[1]); cue.words > 20 {
			row("Hook: "+cue.name, t[0], t[1], r, "")
		} else {
			compare("Hook: "+cue.name, t[0], t[1], 1.5)
		}
	}

	table("A search in `src`, which has a third of the notes", "A tenth of the notes", "All", "Growth", "Target")
	for _, by := range []string{"words", "age"} {
		t := b.race(time.Second, each([]*workspace{small, large}, func(w *workspace) lap {
			c := w.serve()
			return func() time.Duration {
				return c.time(own("memory_search", `{"zone":"src","query":%q}`, map[string]string{"words": w.query()}[by]))
			}
		})...)
		row("By "+by, t[0], t[1], over(t[1], t[0]), atMost(over(t[1], t[0]), ranked))
	}
}

// importNotes returns how long an import took, and the longest that a deposit took meanwhile.
func (w *workspace) importNotes(n int) (took, longest time.Duration) {
	var lines strings.Builder
	for range n {
		lines.WriteString(w.note().args + "\n")
	}
	path, c := filepath.Join(w.home, "notes.jsonl"), w.serve()
	defer c.stop()
	writeFile(path, lines.String())
	cmd, began := w.command(w.castellan, "memory", "import", path), time.Now()
	importer := w.spawn(cmd)
	for ; !importer.gone(); time.Sleep(rest) {
		longest = max(longest, c.time(w.deposit()))
	}
	if !cmd.ProcessState.Success() {
		fail("the import failed: %.1000s", importer.stop())
	}
	return time.Since(began), longest
}
