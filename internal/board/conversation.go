package board

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/proc"
	"castellan/internal/store"
)

// A conversation reaches the board by two roads: its hooks, which know its id, and an
// MCP server, which does not, and which other conversations may share. Three things
// make one agent of the two.
//
//   - The hook before a tool call announces it. The server takes up the announcement,
//     and acts under the conversation's name (Expect, Caller).
//   - The hook after a claim ties the claim's token to the conversation (Tie).
//   - A name that the call or the server brings along becomes the conversation's too.

// conversationLife is how long a silent conversation, or a note that waits for one, is remembered.
const conversationLife = 7 * 24 * time.Hour

// A Visit is one run of a hook.
type Visit struct {
	Conversation string
	Name         string // for a new conversation
	Declared     bool   // the name was chosen for it, and holds for the whole of its host
	Shared       bool   // its host may run several conversations at once
	Starting     bool   // it may be idle, but not because a turn has ended
	State        string
	Evidence     string
}

// A Conversation is what a hook may learn and record. It lasts for one transaction.
type Conversation struct {
	b         *Board
	t         *txn
	row       store.Conversation
	declared  bool
	announced bool     // a call
	names     []string // all that it answers to
}

// Converse records a visit, and calls f within the same transaction.
func (b *Board) Converse(ctx context.Context, v Visit, f func(*Conversation)) error {
	if _, err := b.shared(ctx); err != nil {
		return err
	}
	return b.do(ctx, store.Write, func(t *txn) error {
		row, known := t.Conversation(v.Conversation)
		if !known || v.Declared && row.Agent != v.Name {
			row.ID, row.Agent = v.Conversation, v.Name
			t.AddName(row.ID, row.Agent)
		}
		row.Host, row.Private, row.State, row.At = t.machine.host(), !v.Shared && !v.Declared, v.State, t.Now
		if v.Starting {
			row.State = Unknown
		}
		t.PutConversation(row)
		c := &Conversation{b: b, t: t, row: row, declared: v.Declared, names: t.namesOf(row)}
		f(c)
		if row.State == Idle || row.State == Dead {
			t.DeleteCalls(row.ID) // those that the user refused
		}
		for _, name := range c.names {
			t.touch(name)
		}
		if v.State == Dead {
			c.leave()
		}
		t.sight(c.row.Agent, v.State, v.Evidence)
		if c.announced {
			return os.WriteFile(b.callsMark(), nil, 0o600)
		}
		return nil
	})
}

// callsMark is a file that tells servers to look for announced calls. Without it they spare the query.
func (b *Board) callsMark() string { return filepath.Join(b.ws.StoreDir, "announced") }

// Name returns the name that the conversation acts under.
func (c *Conversation) Name() string { return c.row.Agent }

// Now returns the store's time.
func (c *Conversation) Now() time.Time { return c.t.Now }

func (c *Conversation) is(name string) bool { return slices.Contains(c.names, name) }

// namesOf returns all that a conversation answers to. One that has its host to itself
// also answers for whoever else has claimed from there, such as a command that it ran.
func (t *txn) namesOf(c store.Conversation) []string {
	names := t.Names(c.ID)
	if only, ok := t.onlyConversation(c.Host); ok && only.ID == c.ID {
		for _, name := range t.AgentsIn(c.Host, Unknown) {
			if len(open(t.ConversationsNamed(name))) == 0 {
				names = append(names, name)
			}
		}
	}
	return names
}

// onlyConversation returns the conversation that all of a host's doings must belong to, if there is one.
func (t *txn) onlyConversation(host string) (store.Conversation, bool) {
	if all := open(t.ConversationsIn(host)); host != "" && len(all) == 1 && all[0].Private {
		return all[0], true
	}
	return store.Conversation{}, false
}

// open drops the conversations that have been closed.
func open(all []store.Conversation) []store.Conversation {
	return slices.DeleteFunc(all, func(c store.Conversation) bool { return c.State == Dead })
}

// adopt makes a name one of a conversation's. The first such name replaces the one that
// it was given, unless that would set it against its own claims or merge it with another.
func (t *txn) adopt(c store.Conversation, name string) store.Conversation {
	names := t.Names(c.ID)
	if slices.Contains(names, name) {
		return c
	}
	if len(names) == 1 && len(t.standing(t.ClaimsOf(c.Agent))) == 0 && len(open(t.ConversationsNamed(name))) == 0 {
		if sighted, ok := t.Agent(c.Agent); ok {
			t.DeleteAgent(c.Agent)
			sighted.Name = name
			t.PutAgent(sighted)
		}
		c.Agent = name
		t.PutConversation(c)
	}
	t.AddName(c.ID, name)
	return c
}

// leave ends a closed conversation's claims, as its server's end would if it had its own.
func (c *Conversation) leave() {
	for _, name := range c.names {
		for _, claim := range c.t.ClaimsOf(name) {
			if claim.Holder != "" && !claim.Pinned && !c.declared && claim.Host == cmp.Or(c.row.Server, c.row.Host) && len(c.t.holders(claim)) == 0 {
				c.t.DeleteClaim(claim.Token)
			}
		}
	}
}

// holders returns the open conversations that a claim is known to belong to.
func (t *txn) holders(claim store.Claim) []store.Conversation {
	if tied := t.ConversationsTiedTo(claim.Token); len(tied) > 0 {
		return open(tied)
	}
	return open(t.ConversationsNamed(claim.Agent))
}

// Expect announces a tool call, so that the server that gets it can tell whose it is.
func (c *Conversation) Expect(tool string, arguments jsontext.Value) {
	c.announced = true
	c.t.PutCall(store.Call{Conversation: c.row.ID, Tool: tool, Arguments: fingerprint(arguments)})
}

// Settle withdraws an announcement that no server took up.
func (c *Conversation) Settle(tool string, arguments jsontext.Value) {
	c.t.DeleteCall(store.Call{Conversation: c.row.ID, Tool: tool, Arguments: fingerprint(arguments)})
}

func fingerprint(arguments jsontext.Value) string {
	canonical := arguments.Clone()
	if canonical.Canonicalize() != nil {
		canonical = []byte("{}")
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(canonical))
}

// Tie records that the conversation was granted a claim. Where its hooks and its
// server have different parents, this is also how each learns of the other.
func (c *Conversation) Tie(token int64, served bool) {
	rows := c.t.Claim(token)
	if len(rows) == 0 || rows[0].Pinned {
		return
	}
	c.t.Tie(token, c.row.ID, c.t.checkout)
	if served {
		c.row.Server = rows[0].Host
		c.t.PutConversation(c.row)
	}
	c.row = c.t.adopt(c.row, rows[0].Agent)
	c.names = append(c.names, rows[0].Agent)
}

// Announces reports whether hooks announce calls in this workspace. If not, there is no need to ask Caller.
func (b *Board) Announces() bool {
	if b.ws == nil || !b.Persisted() || proc.Host() == "" {
		return false
	}
	_, err := os.Stat(b.callsMark())
	return err == nil
}

// Caller returns the name under which an MCP server should serve a call. Name is the
// one that it would use otherwise, and chosen says that someone asked for that name.
func (b *Board) Caller(ctx context.Context, tool string, arguments jsontext.Value, name string, chosen bool) string {
	announced := false
	next := func(t *txn) (store.Call, bool) { return t.NextCall(t.machine.host(), tool, fingerprint(arguments)) }
	// If the store fails, so does the call that follows, and it says why.
	_ = b.do(ctx, store.Read, func(t *txn) error {
		_, announced = next(t)
		return nil
	})
	if !announced {
		return name
	}
	_ = b.do(ctx, store.Write, func(t *txn) error {
		if call, ok := next(t); ok {
			t.DeleteCall(call)
			if c, _ := t.Conversation(call.Conversation); chosen {
				t.adopt(c, name)
			} else {
				name = c.Agent
			}
		}
		return nil
	})
	return name
}

// selves returns every name of the agent that goes by this one.
func (t *txn) selves(name string) []string {
	named := t.ConversationsNamed(name)
	if only, ok := t.onlyConversation(t.machine.host()); ok && len(named) == 0 {
		named = append(named, only)
	}
	selves := []string{name}
	for _, c := range named {
		if len(named) == 1 || c.Agent == name {
			selves = append(selves, t.namesOf(c)...)
		}
	}
	return selves
}
