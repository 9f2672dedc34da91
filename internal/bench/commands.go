package main

import (
	"path/filepath"
	"strings"
	"time"
)

// commandLines are the commands that can be repeated. In them, ZONE is any zone, QUERY a few words, and NEW a fresh name.
// The imports repeat a file that is already in, and the release finds no claim.
var commandLines = []string{
	"version", "completion bash", "tools", "tools QUERY", "field", "field ZONE", "claims", "agents", "conflicts", "conflicts --all", "release --force NEW",
	"tasks", "tasks --all", "tasks --graph", "tasks export", "tasks add QUERY", "tasks show known", "tasks edit known --body QUERY", "tasks import ../home/known.md",
	"memory", "memory search QUERY", "memory show known", "memory history known", "memory export", "memory import ../home/known.jsonl",
	"trace", "watch", "topology", "mutations", "run --goal nothing --id quick --plugin shell --mcp -- true", "run --goal nothing --isolate -- true",
	"episodes", "episodes show quick", "episodes logs quick", "clean --dry-run",
	"mcp status", "mcp list", "mcp review", "repl", "init claude --dry-run", "doctor", "store copy --to ../NEW",
}

func commands(b *bench) {
	workspaces := b.threeSizes("The whole process of")
	workspaces[0].prepare(own("memory_write", `{"key":"known","text":"A note that every workspace has."}`))
	known, _ := workspaces[0].exec("", b.castellan, "memory", "export")
	for _, w := range workspaces {
		writeFile(filepath.Join(w.home, "known.jsonl"), string(known))
		w.exec("", b.castellan, "memory", "import", "../home/known.jsonl")
		writeFile(filepath.Join(w.home, "known.md"), "- [ ] A task that every workspace imports\n")
		w.exec("", b.castellan, "tasks", "add", "A task that every workspace has", "--id", "known")
	}
	for _, line := range commandLines {
		b.growth("`castellan "+line+"`", noTarget, workspaces, func(w *workspace) lap {
			return func() time.Duration {
				args := each(strings.Fields(line), strings.NewReplacer("ZONE", w.anyZone(), "QUERY", w.query(), "NEW", w.unique()).Replace)
				_, took := w.exec("", b.castellan, args...)
				return took
			}
		})
	}
	for _, e := range events {
		b.growth("Hook: "+e.name, flat, workspaces, e.lap)
	}
}
