package board

import "fmt"

// Gist says for a trace how a claim went, which its arguments cannot: the first zone, and a verb.
func (g Grant) Gist() (zone, detail string) {
	switch {
	case g.Granted:
		return gist("claimed", g.Zones)
	case len(g.Conflicts) > 0:
		return g.Conflicts[0].Zone, "turned away: held by " + g.Conflicts[0].Agent
	}
	return "", ""
}

// Gist says for a trace what was released.
func (r Released) Gist() (zone, detail string) { return gist("released", r.Released) }

func gist(verb string, zones []string) (zone, detail string) {
	switch len(zones) {
	case 0:
		return "", ""
	case 1:
		return zones[0], verb
	}
	return zones[0], fmt.Sprintf("%s: and %d more", verb, len(zones)-1)
}
