package main

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
)

// A corpus is the made-up vocabulary and zones of a workspace, commonest first.
type corpus struct{ vocabulary, zones []string }

func newCorpus(seed uint64, zones int) corpus {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	var c corpus
	for range 20_000 {
		var word strings.Builder
		for range 2 + r.IntN(3) {
			word.WriteString(pick(strings.Fields("b c ch d f g k l m n p pr r s st t tr v w z")...) + pick("a", "e", "i", "o", "u", "an", "er"))
		}
		c.vocabulary = append(c.vocabulary, word.String())
	}
	// A tree two to five deep, with about ten files to a folder.
	var folders []string
	for range zones/10 + 1 {
		folder := pick("src", "src", "internal", "lib", "test", "docs")
		for depth := range r.IntN(4) {
			folder = path.Join(folder, pick(c.vocabulary[:10<<depth]...))
		}
		folders = append(folders, folder)
	}
	for i := range zones {
		c.zones = append(c.zones, fmt.Sprintf("%s/%s%d.%s", pick(folders...), pick(c.vocabulary...), i, pick("go", "ts", "py", "md")))
	}
	return c
}

// A draw is one goroutine's stream of inputs. Words and zones follow Zipf's law, as real ones do.
type draw struct {
	corpus
	*rand.Rand
	wordRank, zoneRank *rand.Zipf
}

func (c corpus) draw(seed, stream uint64) *draw {
	r := rand.New(rand.NewPCG(seed, stream))
	return &draw{c, r, rand.NewZipf(r, 1.05, 2.7, uint64(len(c.vocabulary)-1)), rand.NewZipf(r, 1.05, 10, uint64(len(c.zones)-1))}
}

func (d *draw) words(n int) string {
	return strings.Join(each(make([]string, n), func(string) string { return d.vocabulary[d.wordRank.Uint64()] }), " ")
}

func (d *draw) zone() string { return d.zones[d.zoneRank.Uint64()] }

// anyZone favours none, for comparing workspaces: the commonest zones would all be cached.
func (d *draw) anyZone() string { return d.zones[d.IntN(len(d.zones))] }

// realFiles is how many of the commonest zones are files in the repository.
const realFiles = 100

func (d *draw) realFile() string { return d.zones[d.IntN(realFiles)] }

func (d *draw) agent() string { return fmt.Sprintf("agent-%d", d.IntN(24)) }

func (d *draw) unique() string { return fmt.Sprintf("%016x", d.Uint64()) }

func (d *draw) deposit() call { return d.depositOn(d.zone()) }

func (d *draw) depositOn(zone string) call {
	signals := []string{"editing", "editing", "editing", "failure", "failure", "coordination", "review", "chore"}
	return own("deposit_signal", `{"zone":%q,"signal":%q,"amount":%.1f,"agent":%q,"note":%q}`,
		zone, signals[d.IntN(len(signals))], 0.5+2*d.Float64(), d.agent(), d.words(6*d.IntN(2)))
}

// noteWords is the length of every note.
const noteWords = 30

func (d *draw) note() call {
	return own("memory_write", `{"key":%q,"text":%q,"zone":%q,"agent":%q}`, d.unique(), d.words(noteWords), d.anyZone(), d.agent())
}

func (d *draw) query() string { return d.words(2 + d.IntN(3)) }

func (d *draw) recall() call { return own("memory_search", `{"query":%q}`, d.query()) }

func (d *draw) findTool() call { return own("search_tools", `{"query":%q}`, d.query()) }

func (d *draw) readZone() call { return own("read_field", `{"zone":%q}`, d.anyZone()) }

// catalogue returns another server's list of n tools.
func (d *draw) catalogue(n int) string {
	tools := make([]string, n)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"%s_%d","description":"%s. %s.","inputSchema":{"type":"object","properties":{
			"%s_id":{"type":"string","description":%q},"limit":{"type":"integer","description":%q}}}}`,
			strings.ReplaceAll(d.words(2), " ", "_"), i, d.words(10), d.words(5+d.IntN(40)), d.words(1), d.words(8), d.words(8))
	}
	return "[" + strings.Join(tools, ",") + "]"
}
