package store

import (
	"math"
	"slices"
	"testing"
	"time"

	"castellan/field"
	"castellan/search"
)

// odd is text that one database or the other might trip on.
const odd = "it's ?1 $1 \\x00 \x00\x01\x0141 \xff é 世界"

func at(second int64) time.Time { return time.Unix(1_800_000_000+second, 123456789).UTC() }

func first[T any](v T, _ bool) T     { return v }
func found[T any](_ T, ok bool) bool { return ok }

// zones differ in ways that a language's collation would pass over.
var zones = []string{"Src/a", "src", "src-x", "src.go", "src/B", "src/a", "src/a/é", "src0", "src2/a"}

func cell(zone, signal string, strength float64, seq int64) field.Cell {
	level := field.Level{Strength: strength, At: at(0)}
	return field.Cell{Zone: zone, Signal: signal, Level: level, Deposits: 2, Note: odd, Seq: seq, Since: at(-1),
		Shares: []field.Share{{Agent: "a", Checkout: "/x", Level: level, Seq: seq}, {Agent: "b", Checkout: "/x", Level: level, Seq: 1}}}
}

// rowTests run in order in one transaction, cover every query, and leave rows in every table.
var rowTests = []func(site, *Tx){testCells, testHistory, testClaims, testAgents, testProposals, testRates, testConversations, testNotes, testNoteIndex,
	testVerdicts,
	testTasks,
	testHandoffs,
}

func fill(s site, db *DB) {
	s.do(db, Write, func(tx *Tx) {
		for _, test := range rowTests {
			test(s, tx)
		}
	})
}

func TestEveryQuery(t *testing.T) { each(t, func(s site) { fill(s, s.open()) }) }

func readCell(tx *Tx, zone, signal string) field.Cell {
	c := field.Cell{Zone: zone, Signal: signal}
	tx.Fill(&c)
	return c
}

func testCells(s site, tx *Tx) {
	names := func(cells []field.Cell) []string { return pluck(cells, func(c field.Cell) string { return c.Zone }) }
	sorted := func(cells []field.Cell) []string { return slices.Sorted(slices.Values(names(cells))) }
	put := func(c field.Cell) {
		c.HalfLife = field.Never
		if readCell(tx, c.Zone, c.Signal).Deposits > 0 {
			tx.PutCells(nil, []field.Cell{c})
		} else {
			tx.PutCells([]field.Cell{c}, nil)
		}
		tx.Log(Logged{Deposit: field.Deposit{Seq: c.Seq, At: c.At, Zone: c.Zone, Signal: c.Signal, Amount: c.Strength, Agent: "a", Source: "mcp", Note: odd}})
	}
	for _, zone := range zones {
		put(cell(zone, "task", 1, tx.Next()))
	}
	put(cell("src/a", "task", 8.1/3, tx.Next()))
	put(cell("src", "gone", math.SmallestNonzeroFloat64, tx.Next()))
	s.equal(readCell(tx, "src/a", "task"), cell("src/a", "task", 8.1/3, 10))
	s.equal(readCell(tx, "src", "gone").Strength, math.SmallestNonzeroFloat64)
	s.equal(readCell(tx, "none", "task"), field.Cell{Zone: "none", Signal: "task"})
	s.equal(names(tx.CellsAt("src")), []string{"src", "src"})
	s.equal(sorted(tx.CellsAfter(9)), []string{"src", "src/a"})
	s.equal(tx.Signals(), []Signal{{"gone", field.Never, 1}, {"task", field.Never, 9}})
	tx.DeleteCell("src", "gone")
	s.equal(found(tx.Signal("gone")), false)
	s.equal(sorted(tx.CellsUnder("src")), []string{"src", "src/B", "src/a", "src/a/é"})
	s.equal(sorted(tx.CellsUnder(field.Top)), zones)
	s.equal(names(tx.Ranked("task", math.Inf(-1))[:4]), []string{"src/a", "Src/a", "src", "src-x"})

	const hour = field.HalfLife(time.Hour)
	tx.Rerank(first(tx.Signal("task")), hour)
	between := field.Level{Strength: 2, At: at(0)}.Rank(hour)
	s.equal(names(tx.Ranked("task", between)), []string{"src/a"})
	s.equal(tx.Leaders("task", math.Inf(-1), 1)[0].Zone, "src/a")
	s.equal(tx.Level("src/a", "task"), readCell(tx, "src/a", "task").Level)
	rankings := []Ranking{{Signal: Signal{Name: "task"}, Lowest: between, Floor: between}}
	tx.Rank(rankings, 1)
	s.equal([]any{rankings[0].Faded, rankings[0].Leaders[0].Zone}, []any{8, "src/a"})
	tx.DeleteBelow("task", between, 5)
	s.equal(first(tx.Signal("task")), Signal{"task", hour, 4})
}

func testHistory(s site, tx *Tx) {
	s.equal(pluck(tx.Deposits(2, 3), seqOf), []int64{9, 10, 11})
	onOneZone := slices.DeleteFunc(tx.LatestDepositsOf("task"), func(d field.Deposit) bool { return d.Zone != "src/a" })
	s.equal(pluck(onOneZone, seqOf), []int64{10})
	latest := field.Deposit{Seq: 10, At: at(0), Zone: "src/a", Signal: "task", Amount: 8.1 / 3, Agent: "a", Source: "mcp", Note: odd}
	s.equal(tx.DepositsInto(readCell(tx, "src/a", "task"), 1), []field.Deposit{latest})
	s.equal(pluck(tx.DepositsInto(readCell(tx, "src/a", "task"), 9), seqOf), []int64{6, 10})

	before := tx.Now.Add(-time.Hour)
	s.equal([]bool{tx.UseKey(odd, before), tx.UseKey(odd, before), tx.UseKey(odd, tx.Now)}, []bool{true, false, true})
	note := field.Deposit{Zone: "agent/a", Seq: 20, At: at(5), Agent: "b", Note: odd}
	for _, d := range []field.Deposit{{Zone: "agent/a", Seq: 18, At: at(0)}, {Zone: "agent/a", Seq: 19, At: at(5)}, note} {
		tx.KeepMail(d)
	}
	tx.Seq = keptDeposits + 9
	s.equal(len(tx.CellsAfter(9)), 1)
	tx.PruneHistory(tx.Now)
	s.equal(pluck(tx.Deposits(0, 99), seqOf), []int64{10, 11})
	s.equal(tx.UseKey(odd, before), true)
	tx.Seq += keptDeposits // as after a large import
	tx.PruneInbox(at(0))
	tx.Deliver(tx.Inbox("agent/a", 1)[0])
	s.equal(tx.Inbox("agent/a", 9), []field.Deposit{note})
}

func testClaims(s site, tx *Tx) {
	bases := func(claims []Claim) []string { return pluck(claims, func(c Claim) string { return c.Scope.Base }) }
	for i, zone := range zones {
		tx.PutClaim(Claim{Token: int64(i / 3), Scope: field.Scope{Base: zone}, Agent: zone[:1]})
	}
	whole := Claim{1 << 40, field.Scope{Base: field.Top, Glob: "*.go", File: true}, "a", "holder", "host", odd, at(1), at(2), at(3), true, "task", 0.1, odd}
	tx.PutClaim(whole)
	s.equal(tx.ClaimsOf("a"), []Claim{whole})
	tx.TouchClaim(whole.Token)
	whole.Seen = tx.Now
	s.equal(tx.Claim(whole.Token), []Claim{whole})
	s.equal(bases(tx.ClaimsNear(field.Top)), append(slices.Clone(zones), field.Top))
	s.equal(slices.Sorted(slices.Values(bases(tx.ClaimsNear("src/a")))), []string{field.Top, "src", "src/a", "src/a/é"})
	s.equal(bases(tx.NewestClaims(2, 1)), []string{"src2/a", "src0"})
	tx.DeleteClaim(0)
	s.equal(tx.CountClaims(), 7)
}

func testAgents(s site, tx *Tx) {
	a := Agent{"a", "machine", "host", odd, "%1", "holder", "working", "a hook", at(9)}
	for _, agent := range []Agent{{Name: "a"}, a, {Name: "b", Host: "host", State: "idle", At: at(5)}, {Name: "c", At: at(1)}, {Name: "d", At: at(7)}} {
		tx.PutAgent(agent)
	}
	s.equal(tx.AgentsIn("host", "idle"), []string{"b"})
	tx.PruneAgents(at(1))
	tx.DeleteAgent("d")
	s.equal(tx.Agents(at(0)), []Agent{a, first(tx.Agent("b"))})
}

func testProposals(s site, tx *Tx) {
	p := Proposal{1, field.Mutation{Kind: "kind", Target: "target", Value: "2"}, odd, "a", at(0), "base", "preview", "proposed", "", 1}
	q := Proposal{ID: 2, Status: "approved", Seq: 2}
	tx.PutProposal(p)
	tx.PutProposal(q)
	p.Status, p.Resolver, p.Seq, tx.Mutated = "approved", "b", 3, 3
	tx.PutProposal(p)
	s.equal(first(tx.Proposal(1)), p)
	s.equal(tx.ProposalsIn("approved"), []Proposal{q, p})
	s.equal(tx.Proposals(1), []Proposal{q})
}

func testRates(s site, tx *Tx) {
	later := tx.Now.Add(time.Minute)
	tx.PutDebt("rule", "a", tx.Now)
	tx.PutDebt("rule", "a", later)
	tx.PutDebt("rule", "b", tx.Now.Add(-1))
	tx.PruneDebts()
	s.equal([]time.Time{tx.Debt("rule", "a"), tx.Debt("rule", "b")}, []time.Time{later, {}})
}

func testConversations(s site, tx *Tx) {
	c := Conversation{"c", "a", "host", "server", true, "parent", true, "working", true, tx.Now}
	for _, row := range []Conversation{{ID: "c"}, c, {ID: "old", Host: "host"}} {
		tx.PutConversation(row)
		tx.AddName(row.ID, "a")
	}
	ties := []Tie{{1, "c", []string{"a b", "c"}}, {99, "c", []string{"gone"}}, {98, "old", nil}}
	spawns := []Spawn{{"c", "1", "child", true}, {"c", "2", "", false}}
	for _, tie := range ties {
		tx.PutTie(tie)
	}
	tx.PutSpawn(spawns[0])
	tx.PutSpawn(spawns[1])
	tx.MoveClaim(1, "/elsewhere")
	tx.PutTold("c", "news", 1, "first")
	tx.PutTold("c", "news", 2, "second")
	calls := []Call{{"c", "tool", "x", "/x"}, {"c", "tool", "y", "/y"}, {"c", "tool", "y", "/y"}}
	for _, call := range calls {
		tx.PutCall(call)
	}
	tx.PruneConversations(tx.Now.Add(-time.Hour))
	s.equal(append(tx.Ties("c"), tx.Ties("old")...), ties[:2])
	tx.DeleteTie(ties[1])
	tx.DeleteSpawn(spawns[1])
	s.equal(tx.SpawnsIn("host"), spawns[:1])
	s.equal(tx.Subagents("parent"), []Conversation{c})
	s.equal(first(tx.Conversation("c")), c)
	s.equal(slices.Concat(tx.ConversationsIn("host"), tx.ConversationsNamed("a"), tx.ConversationsTiedTo(1), tx.ConversationsTiedTo(99)), []Conversation{c, c, c})
	s.equal(append(tx.Names("c"), tx.Names("old")...), []string{"a"})
	s.equal(tx.Claim(1)[0].Checkout, "/elsewhere")
	s.equal(tx.Told("c", "news"), Told{2, "second", tx.Now})
	s.equal(first(tx.NextCall("server", "tool", "y")), calls[1])
	tx.DeleteCall(calls[1])
	s.equal(first(tx.NextCall("host", "tool", "y")), calls[0])
	tx.DeleteCalls("c")
	s.equal(found(tx.NextCall("host", "tool", "x")), false)
	tx.PutCall(calls[0])
}

func testNotes(s site, tx *Tx) {
	s.equal(tx.NextNoteID(), 0)
	old := Note{0, "a", 1, false, true, odd, "src", []string{"x", "y"}, []Citation{{"a b.go", "00ff"}}, "agent", at(0)}
	latest, upper, deleted := Note{0, "a", 2, false, false, "new", "", nil, nil, "", at(3)}, Note{ID: 1, Key: "B", At: at(1)}, Note{ID: 2, Key: "c", Deleted: true}
	tx.PutNote(old, false, []field.Scope{{Base: "src"}})
	tx.PutNote(latest, true, []field.Scope{{Base: "src/a", File: true}, {Base: "src/a", File: true}})
	tx.PutNote(upper, false, []field.Scope{{Base: "docs", Glob: "*.md"}})
	tx.PutNote(deleted, false, nil)
	s.equal([]Note{first(tx.Note("a")), first(tx.Note("c"))}, []Note{latest, deleted})
	s.equal(tx.NotesAfter("", 2), []Note{upper, latest})
	s.equal(tx.EarlierNotes(0, 0, 9), []Note{old})
	s.equal(append(tx.NewestNotes(9), tx.NextNoteID()), []int{0, 1, 3})
	s.equal(tx.NotesNear("src"), []NoteZone{{0, field.Scope{Base: "src/a", File: true}, nanos(at(3))}})
	s.equal(tx.NotesNear("docs/x"), []NoteZone{{1, field.Scope{Base: "docs", Glob: "*.md"}, nanos(at(1))}})
	s.equal(len(tx.NotesNear(field.Top)), 2)

	imported := Note{ID: -1, Key: "d", Version: 1, Text: odd, At: at(4)}
	tx.StageNote(at(5), 0, StagedNote{Note: imported, Latest: true, Zones: []field.Scope{{Base: "lib"}}})
	s.equal([]bool{tx.PublishNotes(at(5), 2), tx.PublishNotes(at(5), 1), tx.PublishNotes(at(5), 1)}, []bool{false, true, false})
	imported.ID = 3
	s.equal(tx.Unindexed(9), []UnindexedNote{{Note: imported}})
	s.equal(tx.NotesAt([]string{"lib"}, 9), []NoteZone{{3, field.Scope{Base: "lib"}, nanos(at(4))}})
}

func testNoteIndex(s site, tx *Tx) {
	index := tx.NoteIndex()
	tx.AddNoteEdit([]byte("dropped"))
	index.DropEdits()
	s.equal(tx.NoteEditBytes(), 0)
	buffer := []byte(odd)
	tx.AddNoteEdit(buffer)
	clear(buffer) // a statement that is held back must not depend on its caller's memory
	s.equal(index.Edits(), [][]byte{[]byte(odd)})
	s.equal(tx.NoteEditBytes(), len(odd))
	for _, term := range []string{"ab", "ab", "abé", "ac", "abc"} {
		index.PutBlock(term, search.Block{Number: 1, Data: []byte(term)})
	}
	index.PutBlock("abc", search.Block{Number: 1})
	s.equal(index.Terms("ab", 9), []string{"ab", "abé"})
	s.equal(index.Blocks("ab")[0], []search.Block{{Number: 1, Data: []byte("ab")}})
	s.equal(index.Data(search.Address{Term: "ac", Block: 1})[0], []byte("ac"))
}
