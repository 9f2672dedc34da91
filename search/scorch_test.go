package search

import (
	"context"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/analyzer/simple"
	"github.com/blevesearch/bleve/v2/index/scorch"
	blevesearch "github.com/blevesearch/bleve/v2/search"
	index "github.com/blevesearch/bleve_index_api"
)

// A document's score is the sum of those that a real bleve index, set to BM25, gives it for each word.
func TestScoresAreBlevesBM25(t *testing.T) {
	texts := []string{"red fox", "red red red hen", "a fox met a hen and a red cow in a barn", "cow", "owl fox fox"}
	mapping := bleve.NewIndexMapping()
	mapping.ScoringModel = index.BM25Scoring
	mapping.DefaultAnalyzer = simple.Name
	oracle, err := bleve.NewUsing("", mapping, scorch.Name, scorch.Name, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer oracle.Close()
	var docs []Doc
	for i, text := range texts {
		docs = append(docs, Doc{Summary: text})
		if err := oracle.Index(strconv.Itoa(i), docs[i]); err != nil {
			t.Fatal(err)
		}
	}
	// By itself, scorch takes the number of distinct terms for the number of words.
	ctx := context.WithValue(t.Context(), blevesearch.BM25StatsKey, &blevesearch.BM25Stats{
		DocCount:         float64(len(texts)),
		FieldCardinality: map[string]int{"Summary": len(strings.Fields(strings.Join(texts, " ")))},
	})
	ix := New(docs)
	for _, query := range []string{"red", "owl", "fox hen cow"} {
		want := map[string]float64{}
		for word := range strings.FieldsSeq(query) {
			q := bleve.NewTermQuery(word)
			q.SetField("Summary")
			result, err := oracle.SearchInContext(ctx, bleve.NewSearchRequest(q))
			if err != nil {
				t.Fatal(err)
			}
			for _, hit := range result.Hits {
				want[hit.ID] += hit.Score * (1 + exactWeight)
			}
		}
		hits := ix.Search(query, len(docs), nil)
		if len(hits) != len(want) || len(hits) == 0 {
			t.Errorf("%q: got %v, want %v", query, hits, want)
		}
		for _, hit := range hits {
			if score := want[strconv.Itoa(hit.Doc)]; math.Abs(hit.Score-score) > 1e-5 {
				t.Errorf("%q scores %v on %q; bleve gives %v", query, hit.Score, texts[hit.Doc], score)
			}
		}
	}
}
