package store

import (
	"cmp"
	"slices"
	"time"

	"castellan/field"
)

// A claim has one row for each of its zones.
const claimsSchema = `
CREATE TABLE claims (
	token    INTEGER NOT NULL,
	base     TEXT NOT NULL,
	glob     TEXT NOT NULL,
	file     BOOLEAN NOT NULL,
	agent    TEXT NOT NULL,
	holder   TEXT NOT NULL,
	host     TEXT NOT NULL,
	checkout TEXT NOT NULL,
	at       INTEGER NOT NULL,
	seen     INTEGER NOT NULL,
	expires  INTEGER NOT NULL,
	pinned   BOOLEAN NOT NULL,
	signal   TEXT NOT NULL,
	others   REAL NOT NULL,
	reason   TEXT NOT NULL,
	PRIMARY KEY (token, base, glob)
) WITHOUT ROWID;
CREATE INDEX claims_by_zone ON claims (base);
CREATE INDEX claims_by_agent ON claims (agent);
`

// A Claim is one zone of a claim. The zones of one claim share a token, and all else but Scope.
type Claim struct {
	Token    int64
	Scope    field.Scope
	Agent    string    // who owns it
	Holder   string    // the process that it lives as long as; empty if it has Expires
	Host     string    // the editor or agent CLI above that process
	Checkout string    // where it was made
	At       time.Time // when it was granted
	Seen     time.Time // the holder's last sign of life
	Expires  time.Time
	Pinned   bool    // a run holds it for a worker: it never idles out, and only the run releases it
	Signal   string  // of the cell that it was chosen for, if any
	Others   float64 // what other agents had left in that cell at At
	Reason   string
}

const selectClaims = `SELECT token, base, glob, file, agent, holder, host, checkout, at, seen, expires, pinned, signal, others, reason FROM claims `

func scanClaim(r row) (c Claim, err error) {
	var at, seen, expires int64
	err = r.Scan(&c.Token, &c.Scope.Base, &c.Scope.Glob, &c.Scope.File, &c.Agent, &c.Holder, &c.Host, &c.Checkout,
		&at, &seen, &expires, &c.Pinned, &c.Signal, &c.Others, &c.Reason)
	c.At, c.Seen, c.Expires = moment(at), moment(seen), moment(expires)
	return c, err
}

// PutClaim stores one zone of a claim.
func (tx *Tx) PutClaim(c Claim) {
	tx.exec(`INSERT INTO claims VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)`,
		c.Token, c.Scope.Base, c.Scope.Glob, c.Scope.File, c.Agent, c.Holder, c.Host, c.Checkout,
		nanos(c.At), nanos(c.Seen), nanos(c.Expires), c.Pinned, c.Signal, c.Others, c.Reason)
}

// DeleteClaim removes every zone of a claim.
func (tx *Tx) DeleteClaim(token int64) { tx.exec(`DELETE FROM claims WHERE token = ?1`, token) }

// TouchClaim records a sign of life from a claim's holder.
func (tx *Tx) TouchClaim(token int64) {
	tx.exec(`UPDATE claims SET seen = ?2 WHERE token = ?1`, token, nanos(tx.Now))
}

// MoveClaim changes the checkout that a claim is for.
func (tx *Tx) MoveClaim(token int64, checkout string) {
	tx.exec(`UPDATE claims SET checkout = ?2 WHERE token = ?1`, token, checkout)
}

// The queries below return lapsed claims too.

// Claim returns the zones of the claims with these tokens, in one round trip.
func (tx *Tx) Claim(tokens ...int64) []Claim {
	return slices.Concat(allForEach(tx, scanClaim, selectClaims+`WHERE token = ?1 ORDER BY base, glob`, tokens, alone)...)
}

// ClaimsOf returns an agent's claims, oldest first.
func (tx *Tx) ClaimsOf(agent string) []Claim {
	return all(tx, scanClaim, selectClaims+`WHERE agent = ?1 ORDER BY token, base, glob`, agent)
}

// NewestClaims returns one page of all claims.
func (tx *Tx) NewestClaims(limit, offset int) []Claim {
	return all(tx, scanClaim, selectClaims+`ORDER BY token DESC, base DESC, glob DESC LIMIT ?1 OFFSET ?2`, limit, offset)
}

// CountClaims returns the number of claimed zones.
func (tx *Tx) CountClaims() int {
	n, _ := one(tx, scalar[int], `SELECT count(*) FROM claims`)
	return n
}

// ClaimsNear returns, oldest first, the claims that could overlap these zones: those based at one, above it or below it.
func (tx *Tx) ClaimsNear(zones ...string) []Claim {
	near := rowsNear(tx, scanClaim, selectClaims, zones)
	slices.SortFunc(near, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Token, b.Token), cmp.Compare(a.Scope.Base, b.Scope.Base), cmp.Compare(a.Scope.Glob, b.Scope.Glob))
	})
	return near
}
