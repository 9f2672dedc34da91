package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// memory sets Castellan's notes beside those of the reference server, which holds a sixth as many.
func memory(b *bench) {
	modules := os.Getenv("CASTELLAN_NODE_MODULES")
	if modules == "" {
		say("Skipped: it needs node, and `eval \"$(.ci/node)\"`.")
		return
	}
	w := b.newWorkspace(size{zones: usual.zones, notes: usual.notes})
	w.env = append(w.env, "MEMORY_FILE_PATH="+filepath.Join(w.home, "memory.jsonl"))
	script := filepath.Join(modules, "@modelcontextprotocol", "server-memory", "dist", "index.js")
	create := func(name string) call {
		return call{"create_entities", fmt.Sprintf(`{"entities":[{"name":%q,"entityType":"note","observations":[%q]}]}`, name, w.words(noteWords))}
	}
	search := func() call { return call{"search_nodes", fmt.Sprintf(`{"query":%q}`, w.query())} }
	ours, theirs := w.serve(), w.connect("node", script)
	for range b.scaled(500) {
		theirs.time(create(w.unique()))
	}
	say("Castellan holds %d notes of %d words, and server-memory %d. A query has two to four words, which server-memory takes as one phrase, and so seldom finds. Only Castellan syncs a write to disk.",
		w.size.notes, noteWords, b.scaled(500))
	besidePeer("server-memory")

	t := b.race(3*time.Second,
		func() time.Duration { return ours.time(w.recall()) },
		func() time.Duration { return theirs.time(search()) })
	compare("Search", t[0], t[1], 0.5)

	first := func(c *client, k call) time.Duration {
		defer c.stop()
		return c.start + c.time(k)
	}
	t = b.race(3*time.Second,
		func() time.Duration { return first(w.serve(), w.recall()) },
		func() time.Duration { return first(w.connect("node", script), search()) })
	compare("Start and first search", t[0], t[1], 0.2)

	t = b.race(3*time.Second,
		func() time.Duration { return ours.time(w.note()) },
		func() time.Duration {
			defer theirs.time(call{"delete_entities", `{"entityNames":["new"]}`}) // it slows with each note that it keeps
			return theirs.time(create("new"))
		})
	compare("Write", t[0], t[1], 0.33)
}
