package store

import "time"

const ratesSchema = `
CREATE TABLE rates (
	rule  TEXT NOT NULL,
	agent TEXT NOT NULL,
	debt  INTEGER NOT NULL,
	PRIMARY KEY (rule, agent)
) WITHOUT ROWID;
`

// Debt returns when an agent's calls under a rule will have been paid off.
func (tx *Tx) Debt(rule, agent string) time.Time {
	debt, _ := one(tx, scalar[int64], `SELECT debt FROM rates WHERE rule = ?1 AND agent = ?2`, rule, agent)
	return moment(debt)
}

// PutDebt stores what Debt returns.
func (tx *Tx) PutDebt(rule, agent string, debt time.Time) {
	tx.exec(`INSERT INTO rates VALUES (?1, ?2, ?3) ON CONFLICT (rule, agent) DO UPDATE SET debt = ?3`, rule, agent, nanos(debt))
}

// PruneDebts removes those that have been paid off.
func (tx *Tx) PruneDebts() { tx.exec(`DELETE FROM rates WHERE debt < ?1`, nanos(tx.Now)) }
