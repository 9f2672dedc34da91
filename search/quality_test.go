package search

import (
	"bytes"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

type labelledQuery struct {
	Query    string   `json:"query"`
	Relevant []string `json:"relevant"`
}

// A catalogue is a public set of tools, with queries whose right answers are known.
type catalogue struct {
	ids     []string
	docs    []Doc
	queries []labelledQuery
}

func readLines[T any](t testing.TB, set, file string) (rows []T) {
	t.Helper()
	dir := os.Getenv("CASTELLAN_TESTDATA")
	if dir == "" {
		t.Skip("CASTELLAN_TESTDATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "tool-search", set, file))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

func readCatalogue(t testing.TB, set string) catalogue {
	type tool struct {
		Server      string `json:"server"`
		Name        string `json:"name"`
		Description string `json:"description"`
		Schema      struct {
			Properties map[string]struct {
				Description string `json:"description"`
			} `json:"properties"`
		} `json:"inputSchema"`
	}
	c := catalogue{queries: readLines[labelledQuery](t, set, "queries.jsonl")}
	for _, tool := range readLines[tool](t, set, "tools.jsonl") {
		doc := Doc{Name: tool.Server + " " + tool.Name, Summary: tool.Description}
		for _, name := range slices.Sorted(maps.Keys(tool.Schema.Properties)) {
			doc.Body += name + " " + tool.Schema.Properties[name].Description + "\n"
		}
		c.ids = append(c.ids, tool.Server+"/"+tool.Name)
		c.docs = append(c.docs, doc)
	}
	return c
}

// hitRate is the share of queries with a right answer among the first k hits.
func (c catalogue) hitRate(ix *Index, k int) float64 {
	found := 0
	for _, q := range c.queries {
		if slices.ContainsFunc(ix.Search(q.Query, k, nil), func(h Hit) bool { return slices.Contains(q.Relevant, c.ids[h.Doc]) }) {
			found++
		}
	}
	return float64(found) / float64(len(c.queries))
}

func TestQuality(t *testing.T) {
	for set, want := range map[string]struct{ at1, at5 float64 }{
		"azure-mcp":       {0.79, 0.96},
		"mcpproxy-golden": {0.55, 0.83},
	} {
		c := readCatalogue(t, set)
		ix := New(c.docs)
		at1, at5 := c.hitRate(ix, 1), c.hitRate(ix, 5)
		t.Logf("%s: hit@1 %.3f, hit@5 %.3f", set, at1, at5)
		if at1 < want.at1 || at5 < want.at5 {
			t.Errorf("%s: want at least %v", set, want)
		}
	}
}

func BenchmarkThousandTools(b *testing.B) {
	c := readCatalogue(b, "azure-mcp")
	docs := slices.Repeat(c.docs, 6)[:1000]
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			New(docs)
		}
	})
	b.Run("search", func(b *testing.B) {
		ix := New(docs)
		for i := 0; b.Loop(); i++ {
			ix.Search(c.queries[i%len(c.queries)].Query, 5, nil)
		}
	})
}

func TestAToolsNameFindsItFirst(t *testing.T) {
	for _, set := range []string{"azure-mcp", "mcpproxy-golden"} {
		c := readCatalogue(t, set)
		ix := New(c.docs)
		for doc, id := range c.ids {
			if hits := ix.Search(path.Base(id), 1, nil); len(hits) == 0 || hits[0].Doc != doc {
				t.Errorf("%s finds %v", id, hits)
			}
		}
	}
}
