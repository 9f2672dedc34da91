package main

import (
	"strings"
	"time"
)

// commandLines are the commands that can be repeated. In them, ZONE is any zone and WORD any word.
var commandLines = []string{
	"version", "tools", "tools WORD WORD", "field", "field ZONE", "claims", "agents", "conflicts", "release --force new/WORD",
	"memory", "memory search WORD WORD", "memory export", "trace", "watch", "topology", "mutations",
	"run --goal nothing --plugin shell --mcp -- true", "episodes", "mcp status", "mcp list", "repl", "init claude --dry-run", "doctor",
}

func commands(b *bench) {
	workspaces := b.threeSizes("The whole process of")
	for _, line := range commandLines {
		b.growth("`castellan "+line+"`", noTarget, workspaces, func(w *workspace) lap {
			return func() time.Duration {
				args := each(strings.Fields(line), strings.NewReplacer("ZONE", w.anyZone(), "WORD", w.words(1)).Replace)
				_, took := w.exec("", b.castellan, args...)
				return took
			}
		})
	}
	for _, e := range events {
		b.growth("Hook: "+e.name, flat, workspaces, e.lap)
	}
}
