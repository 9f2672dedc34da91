package presence

import (
	"slices"
	"strings"

	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/store"
	"castellan/internal/workspace"
)

// A Standing says how far another's claim binds a conversation.
type Standing int

// The standings. Only a Binding claim keeps an edit out.
const (
	Binding   Standing = iota
	Resting            // its holder's turn has ended
	Elsewhere          // it was made in another worktree
	Unsure             // it may be the conversation's own
)

// A Hold is a claim that is not known to be the conversation's own.
type Hold struct {
	claims.Claim
	Standing Standing
}

// Holds returns others' claims on a file, or on anything in a folder.
func (c *Conversation) Holds(zone string) []Hold { return c.holds(c.claimsOn(zone)) }

// HoldsHere is Holds without those that stand Elsewhere, which in a team are most. It asks the store nothing about them.
func (c *Conversation) HoldsHere(zone string) []Hold {
	return c.holds(slices.DeleteFunc(c.claimsOn(zone), func(claim store.Claim) bool { return !c.tx.Here(claim.Checkout) }))
}

// claimsOn takes git's own files for nobody's work, unless a claim names them.
func (c *Conversation) claimsOn(zone string) []store.Claim {
	return slices.DeleteFunc(claims.On(c.tx, c.tx.Session.ScopeOf(zone)), func(claim store.Claim) bool {
		return strings.Contains("/"+zone, "/.git/") && !strings.Contains("/"+claim.Scope.String()+"/", "/.git/")
	})
}

func (c *Conversation) holds(rows []store.Claim) (holds []Hold) {
	for _, zones := range claims.Split(rows) {
		claim, holders := zones[0], holders(c.tx, zones[0])
		own, sure := c.owns(claim, holders)
		if own && sure || c.parentOwns(claim, holders) {
			continue
		}
		standing := Binding
		switch {
		case !c.tx.Here(claim.Checkout):
			standing = Elsewhere
		case !sure:
			standing = Unsure
		case claim.Holder != "" && !claim.Pinned && resting(c.tx, claim, holders):
			standing = Resting
		}
		for _, shown := range claims.Show(c.tx, zones...) {
			if len(holders) == 1 && !claim.Pinned && c.is(claim.Agent) { // the name is shared, and would mislead
				shown.Agent = holders[0].Agent
			}
			holds = append(holds, Hold{shown, standing})
		}
	}
	return holds
}

// parentOwns reports whether a claim is surely that of a conversation above this one.
func (c *Conversation) parentOwns(claim store.Claim, holders []store.Conversation) bool {
	return slices.ContainsFunc(c.above, func(parent *Conversation) bool {
		own, sure := parent.owns(claim, holders)
		return own && sure
	})
}

// owns judges whether a claim is the conversation's, from the best evidence to the weakest.
func (c *Conversation) owns(claim store.Claim, holders []store.Conversation) (own, sure bool) {
	switch {
	case claim.Pinned: // a run's host may be the very conversation that started it
		return claim.Agent == c.row.Agent, true
	case c.declared && c.is(claim.Agent):
		return true, true
	case len(holders) > 0:
		own = slices.ContainsFunc(holders, func(h store.Conversation) bool { return h.ID == c.row.ID })
		// A name proves nothing once another has used it too, or may have had it from a server that both share.
		doubtful := slices.ContainsFunc(holders, func(h store.Conversation) bool {
			return h.ID != c.row.ID && (own || h.Host == c.row.Host && h.Server != "" && !h.Private)
		})
		return own, !doubtful || len(c.tx.ConversationsTiedTo(claim.Token)) > 0
	case c.is(claim.Agent):
		return true, true
	case c.declared || claim.Host != c.row.Host && c.row.Host != "":
		return false, true
	}
	only, ok := onlyConversation(c.tx, c.row.Host)
	return true, ok && only.ID == c.row.ID
}

// resting reports whether every conversation that a claim could belong to has ended its turn, with no subagent at work.
func resting(tx *board.Tx, claim store.Claim, holders []store.Conversation) bool {
	if len(holders) == 0 && claim.Host != "" {
		holders = open(tx.ConversationsIn(claim.Host))
	}
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(h store.Conversation) bool {
		return h.State != Idle || claim.At.After(h.At) || len(descendants(tx, h)) > 0
	})
}

// BindsCommit returns a test of whether a claim keeps the session's agent from committing files in it,
// as it would from editing them. Named says that someone chose the session's name.
func BindsCommit(tx *board.Tx, named bool) func(store.Claim) bool {
	selves := Selves(tx)
	// Git's hook may run in a sandbox, or for a host of many conversations. The hook before the command knew whose it is.
	for _, c := range Commands(tx.Session.Workspace) {
		if ws, err := workspace.Find(c.Dir, false); c.Commits && err == nil && tx.Here(tx.Stored(ws.Checkout)) {
			selves, named = append(selves, c.Names...), true
		}
	}
	return func(claim store.Claim) bool {
		holders := holders(tx, claim)
		sameHost := len(holders) == 0 && claim.Holder != "" && claim.Host == tx.Host ||
			slices.ContainsFunc(holders, func(h store.Conversation) bool { return h.Host == tx.Host })
		mayBeOwn := !named && !claim.Pinned && tx.Host != "" && sameHost
		return tx.Here(claim.Checkout) && !slices.Contains(selves, claim.Agent) && !mayBeOwn &&
			(claim.Holder == "" || claim.Pinned || !resting(tx, claim, holders))
	}
}
