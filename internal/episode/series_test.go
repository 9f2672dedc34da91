package episode

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestASeriesIsSmallAndWhole(t *testing.T) {
	for _, length := range []int{0, 1, 20_000} {
		var series, again Series[DepositMade]
		var want []DepositMade
		for i := range length {
			want = append(want, DepositMade{i / 100, fmt.Sprintf("src/é%d.go", i), "failure", 1.5, "mcp_attach"})
			series.add(want[i])
		}
		data, err := json.Marshal(series)
		if plain, _ := json.Marshal(want); err != nil || string(data) != string(plain) {
			t.Fatalf("%d entries: %.200s, %v", length, data, err)
		}
		if err := json.Unmarshal(data, &again); err != nil || !slices.Equal(slices.Collect(again.All()), want) {
			t.Errorf("%d entries came back as %d: %v", length, again.Len(), err)
		}
		if length > 1 && series.packed.Len() > 10*length {
			t.Errorf("%d entries take %d bytes", length, series.packed.Len())
		}
	}
}
