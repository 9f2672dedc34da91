package main

import (
	"os"
	"strings"
	"testing"

	"castellan/internal/episode"
)

func TestARunGoesOnThoughNobodyReadsItsProgress(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	unread, stderr, err := os.Pipe()
	p.must(err)
	defer unread.Close()
	defer stderr.Close()
	// The worker's name, which each wake's line has, soon fills the pipe.
	p.write("castellan.toml", worker(strings.Repeat("w", 120), "task", "true", `on_done = "task"`))
	p.deposit(strings.Repeat("z/", 500)+"z", "task")
	cmd := p.command("castellan", "run", "--json", "--goal", "test", "--max-wakes", "70")
	cmd.Stderr = stderr
	out, _ := cmd.Output()
	if record := decode[episode.Record](t, string(out)); record.Status != episode.BudgetSpent || len(record.Wakes) != 70 {
		t.Errorf("%s after %d wakes", record.Status, len(record.Wakes))
	}
}
