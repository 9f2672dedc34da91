package board_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/workspace"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line can still choose another

// A modelClaim stands until it ends, or until its agent's process does if it has no ttl.
type modelClaim struct {
	agent, zone string
	ttl         bool
	ends        time.Time
}

// Each agent has a board of its own, which holds claims as a process does. The clock is virtual.
func TestClaimsAgreeWithASimpleModel(t *testing.T) {
	ctx, tempDir := context.Background(), t.TempDir
	agents, zones := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"src", "src/a", "src/b", "src2"})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			ws, err := workspace.Find(tempDir(), true)
			if err != nil {
				t.Fatal(err)
			}
			boards := map[string]*board.Board{"a": board.New(ws), "b": board.New(ws), "c": board.New(ws)}
			for _, b := range boards {
				defer b.Close()
			}
			model, tokens := map[int64]modelClaim{}, []int64{}
			t.Repeat(map[string]func(*rapid.T){
				"claim": func(t *rapid.T) {
					want := modelClaim{agent: agents.Draw(t, "agent"), zone: zones.Draw(t, "zone")}
					ttl := time.Duration(rapid.IntRange(0, 1).Draw(t, "hours")) * time.Hour
					want.ttl, want.ends = ttl > 0, time.Now().Add(cmp.Or(ttl, 2*time.Hour))
					free, again := true, int64(0)
					for token, c := range model {
						free = free && (c.agent == want.agent || !field.Covers(c.zone, want.zone) && !field.Covers(want.zone, c.zone))
						if c.agent == want.agent && c.zone == want.zone {
							again = token
						}
					}
					g, err := boards[want.agent].Claim(ctx, board.Bid{Agent: want.agent, Zones: []field.Scope{{Base: want.zone}}, TTL: ttl})
					switch {
					case err != nil || g.Granted != free || free == (len(g.Conflicts) > 0):
						t.Fatalf("got %+v, %v against %v", g, err, model)
					case !free:
						return
					case again != 0 && g.Token != again, again == 0 && len(tokens) > 0 && g.Token <= slices.Max(tokens):
						t.Fatalf("got the token %d after %v", g.Token, tokens)
					}
					model[g.Token], tokens = want, append(tokens, g.Token)
				},
				"release": func(t *rapid.T) {
					if len(tokens) == 0 {
						t.Skip()
					}
					agent, token := agents.Draw(t, "agent"), rapid.SampledFrom(tokens).Draw(t, "token")
					_, err := boards[agent].Release(ctx, board.Leaving{Agent: agent, Token: token, Outcome: field.Done})
					if _, held := model[token]; held && err != nil || !held && !fault.Is(err, fault.ClaimLost) {
						t.Fatalf("got %v against %v", err, model)
					}
					delete(model, token)
				},
				"die": func(t *rapid.T) {
					agent := agents.Draw(t, "agent")
					boards[agent].Close() // it opens again as another holder
					maps.DeleteFunc(model, func(_ int64, c modelClaim) bool { return c.agent == agent && !c.ttl })
				},
				"wait": func(*rapid.T) {
					time.Sleep(50 * time.Minute)
					maps.DeleteFunc(model, func(_ int64, c modelClaim) bool { return !time.Now().Before(c.ends) })
				},
				"": func(t *rapid.T) {
					claims, err := boards["a"].Claims(ctx, field.Scope{}, 100)
					var got, want []string
					for _, c := range claims {
						got = append(got, c.Agent+" "+c.Zone)
					}
					for _, token := range slices.Backward(slices.Sorted(maps.Keys(model))) {
						want = append(want, model[token].agent+" "+model[token].zone)
					}
					if err != nil || !slices.Equal(got, want) {
						t.Fatalf("got %v, %v; want %v", got, err, want)
					}
				},
			})
		})
	})
}

func TestEqualTasksAreHandedOutOldestFirst(t *testing.T) {
	b := board.Ephemeral(nil)
	defer b.Close()
	var marks []board.Mark
	for i := 99; i >= 70; i-- {
		marks = append(marks, board.Mark{Agent: "a", Zone: fmt.Sprint("task/", i), Signal: field.Task, Amount: 1})
	}
	if _, err := b.Deposit(t.Context(), board.Route{}, marks...); err != nil {
		t.Fatal(err)
	}
	for _, m := range marks {
		g, err := b.Claim(t.Context(), board.Bid{Agent: "b", Hottest: field.Task, Allowed: func(field.Scope) bool { return true }})
		if err != nil || !slices.Equal(g.Zones, []string{m.Zone}) {
			t.Fatalf("got %v, %v; want %s", g.Zones, err, m.Zone)
		}
	}
}
