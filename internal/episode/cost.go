package episode

import (
	"cmp"
	"fmt"
	"slices"

	"castellan/internal/host"
	"castellan/internal/settings"
	"castellan/internal/text"
	"castellan/trace"
)

// A TaskUsage is what all the wakes of one task used, and what its agent said last.
type TaskUsage struct {
	host.Usage
	Message string `json:"message,omitzero"`
}

// account puts what a wake's agent has reported in the record.
func (e *Engine) account(s *activeWake) {
	w := &e.record.Wakes[s.wake.N-1]
	said, _ := s.activity.now()
	w.Conversation, w.Usage, w.Message = said.Conversation, said.Usage, trace.Excerpt(said.Message, maxMessage)
	w.Resumed = s.resume != "" && said.Conversation == s.resume
	w.Partial = w.Partial || reportsCost(s.cli) && (w.Ended.IsZero() || s.report.leftCostOut(s.cli.Stream))
}

// leftCostOut reports whether an agent ended without saying what the last of its work cost.
func (r report) leftCostOut(stream *host.Stream) bool {
	cutShort := r.log != "" && r.unstarted == nil && (r.stopped != nil || r.code < 0) // with no log, it was stopped before it began
	if stream.Cumulative {
		return r.said.Cost == nil && (cutShort || r.said.Conversation != "")
	}
	return cutShort
}

// unreportedCost returns the shares of --max-cost that ended wakes may have spent without saying so.
func (r *Record) unreportedCost() (dollars float64) {
	for _, w := range r.Wakes {
		if w.Partial && w.Cost == nil && !w.Ended.IsZero() {
			dollars += w.Share
		}
	}
	return dollars
}

// costLeft returns what is certainly left of --max-cost.
func (e *Engine) costLeft() float64 {
	return e.MaxCost - e.record.Dollars() - e.record.unreportedCost()
}

// roundingError is more than is left of --max-cost when shares that add up to all of it are spent.
const roundingError = 1e-9

// total adds up the wakes' usage, for the run and for each task.
func (r *Record) total() {
	r.Usage, r.TaskUsage = host.Usage{}, nil
	for _, w := range r.Wakes {
		r.Usage = r.Plus(w.Usage)
		if w.Task == "" || w.Usage == (host.Usage{}) && w.Message == "" {
			continue
		}
		if r.TaskUsage == nil {
			r.TaskUsage = map[string]TaskUsage{}
		}
		r.TaskUsage[w.Task] = TaskUsage{r.TaskUsage[w.Task].Plus(w.Usage), w.Message}
	}
}

// usedBy returns what the run's wakes have used in one conversation.
func (r *Record) usedBy(conversation string) (used host.Usage) {
	for _, w := range r.Wakes {
		if w.Conversation == conversation {
			used = used.Plus(w.Usage)
		}
	}
	return used
}

// usedBeforeRun returns what earlier runs used in a conversation that this one has taken over.
func (e *Engine) usedBeforeRun(conversation string) (used host.Usage) {
	first := slices.IndexFunc(e.record.Wakes, func(w Wake) bool { return w.Conversation == conversation })
	if first >= 0 && !e.record.Wakes[first].Resumed {
		return used
	}
	for id := range endedRuns(e.ws) {
		r, _ := read[Record](e.ws, id) // what one that cannot be read used is counted again
		used = used.Plus(r.usedBy(conversation))
	}
	return used
}

// tally brings the record's usage up to date, and reports whether --max-cost is spent.
func (e *Engine) tally() (spent bool) {
	for _, s := range e.active {
		e.account(s)
	}
	e.record.total()
	return e.MaxCost > 0 && e.costLeft() < roundingError
}

// watchCost stops the agents at work once --max-cost is spent. With none
// at work the run goes on, since a check may yet show that the goal is met.
func (e *Engine) watchCost() {
	if !e.tally() {
		return
	}
	for _, s := range e.active {
		// An agent that reports its cost only as it exits is about to do so.
		if w := e.record.Wakes[s.wake.N-1]; s.cli != nil && (w.Cost == nil || !s.cli.Stream.Cumulative) {
			e.costSpent()
		}
	}
}

func (e *Engine) costSpent() {
	cost := text.Dollars(e.record.Dollars())
	if unreported := e.record.unreportedCost(); unreported > 0 {
		cost += ", with up to " + text.Dollars(unreported) + " more by wakes that reported no cost"
	}
	e.end(BudgetSpent, "it has cost %s, and --max-cost is %s", cost, text.Dollars(e.MaxCost))
}

// afford returns why --max-cost allows this agent no wake, if that is so.
func (e *Engine) afford(name string, cli *host.CLI) error {
	if e.MaxCost > 0 && !reportsCost(cli) {
		return noCost(name)
	}
	if e.tally() {
		e.costSpent()
		return fmt.Errorf("%s is not woken: --max-cost is spent", name)
	}
	return nil
}

func reportsCost(cli *host.CLI) bool { return cli != nil && cli.Stream != nil && cli.Stream.Costs }

func noCost(name string) error {
	return fmt.Errorf("--max-cost: %s reports no cost, and Castellan estimates none: limit the run with --max-wakes or --timeout", name)
}

// CheckMaxCost refuses a limit on cost that the run's one worker could not be held to.
func (c Config) CheckMaxCost(s *settings.Settings) error {
	if c.MaxCost == 0 || c.Worker == nil {
		return nil
	}
	known, _ := host.Lookup(c.Worker.With) // an unknown host has no CLI
	if _, custom := s.Agents[c.Worker.With]; custom || !reportsCost(known.CLI) {
		return noCost(cmp.Or(c.Worker.With, "a command"))
	}
	return nil
}

// allowance is what a wake's goroutine needs to know of the costs so far.
type allowance struct {
	share   float64    // of --max-cost; 0 without it
	isAll   bool       // nothing of --max-cost is left besides
	earlier host.Usage // of the conversation that it resumes
}

// allowance shares out what is left of --max-cost among a wake that has just become active, and those that may
// yet start beside it. An agent may report its cost only as it exits, so what it was allowed is spoken for until then.
func (e *Engine) allowance(s *activeWake) (a allowance) {
	if left := e.costLeft(); e.MaxCost > 0 && s.cli != nil {
		free := left
		for _, other := range e.active {
			free -= max(other.allowance.share-e.record.Wakes[other.wake.N-1].Dollars(), 0)
		}
		if a.share = max(free, min(left, leastShare)); s.role != planning {
			a.share /= float64(1 + max(e.room(e.outlook.Topology), 0))
		}
		a.isAll = a.share == left
	}
	if s.resume != "" && s.cli != nil && s.cli.Stream != nil && s.cli.Stream.Cumulative {
		a.earlier = e.record.usedBy(s.resume).Plus(e.usedBeforeRun(s.resume))
	}
	return a
}

// leastShare is allowed when others have been allowed all, since to an agent no allowance means no limit.
const leastShare = 0.01

// spentBy reports whether a wake has used up its share, while the run has more to give to the next.
func (a allowance) spentBy(said host.Account) bool {
	return a.share > 0 && !a.isAll && said.Dollars() >= a.share
}
