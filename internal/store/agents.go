package store

import "time"

const agentsSchema = `
CREATE TABLE agents (
	name     TEXT PRIMARY KEY,
	machine  TEXT NOT NULL,
	host     TEXT NOT NULL,
	checkout TEXT NOT NULL,
	pane     TEXT NOT NULL,
	holder   TEXT NOT NULL,
	state    TEXT NOT NULL,
	evidence TEXT NOT NULL,
	at       INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX agents_by_host ON agents (host, state);
`

// An Agent is the last that was heard of one.
type Agent struct {
	Name     string
	Machine  string // where its host can be asked whether it still runs
	Host     string
	Checkout string
	Pane     string
	Holder   string // a process whose death is the agent's, if one is known
	State    string
	Evidence string
	At       time.Time
}

const selectAgents = `SELECT name, machine, host, checkout, pane, holder, state, evidence, at FROM agents `

func scanAgent(r row) (a Agent, err error) {
	var at int64
	err = r.Scan(&a.Name, &a.Machine, &a.Host, &a.Checkout, &a.Pane, &a.Holder, &a.State, &a.Evidence, &at)
	a.At = moment(at)
	return a, err
}

// Agent returns one agent, if it has been heard of.
func (tx *Tx) Agent(name string) (Agent, bool) {
	return one(tx, scanAgent, selectAgents+`WHERE name = ?1`, name)
}

// Agents returns those heard of after cutoff, latest first.
func (tx *Tx) Agents(cutoff time.Time) []Agent {
	return all(tx, scanAgent, selectAgents+`WHERE at > ?1 ORDER BY at DESC`, nanos(cutoff))
}

// AgentsIn returns the names of a host's agents that are in this state.
func (tx *Tx) AgentsIn(host, state string) []string {
	return all(tx, scalar[string], `SELECT name FROM agents WHERE host = ?1 AND state = ?2`, host, state)
}

// PutAgent stores an agent.
func (tx *Tx) PutAgent(a Agent) {
	tx.exec(`INSERT INTO agents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (name)
		DO UPDATE SET machine = ?2, host = ?3, checkout = ?4, pane = ?5, holder = ?6, state = ?7, evidence = ?8, at = ?9`,
		a.Name, a.Machine, a.Host, a.Checkout, a.Pane, a.Holder, a.State, a.Evidence, nanos(a.At))
}

// DeleteAgent forgets one agent.
func (tx *Tx) DeleteAgent(name string) { tx.exec(`DELETE FROM agents WHERE name = ?1`, name) }

// PruneAgents forgets those not heard of since cutoff.
func (tx *Tx) PruneAgents(cutoff time.Time) {
	tx.exec(`DELETE FROM agents WHERE at <= ?1`, nanos(cutoff))
}
