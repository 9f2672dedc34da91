package field

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Signals that Castellan itself reads or leaves.
const (
	Task       = "task"
	Editing    = "editing"
	Failure    = "failure"
	Handoff    = "handoff"
	Inhibition = "inhibition"
)

// Signal returns the signal that a name means. Castellan's own are meant in any letter case.
func Signal(name string) string {
	if own := strings.ToLower(name); slices.Contains([]string{Task, Editing, Failure, Handoff, Inhibition}, own) {
		return own
	}
	return name
}

// CleanSignal is CleanName for a signal.
func CleanSignal(name string) (string, error) {
	name, err := CleanName(name)
	return Signal(name), err
}

// Floor is the strength below which a cell has faded away.
const Floor = 0.001

// HalfLife is the time in which a signal loses half of its strength.
type HalfLife time.Duration

// Never is the half-life of a signal that does not fade.
const Never HalfLife = math.MaxInt64

// DefaultHalfLife returns the half-life of a signal that no setting names.
func DefaultHalfLife(signal string) HalfLife {
	switch signal {
	case Task, Handoff:
		return Never
	case Inhibition:
		return HalfLife(time.Minute)
	}
	return HalfLife(30 * time.Minute)
}

func (h HalfLife) String() string {
	if h == Never {
		return "never"
	}
	return time.Duration(h).String()
}

// MarshalText writes h as UnmarshalText reads it.
func (h HalfLife) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads a duration such as "5m", or "never".
func (h *HalfLife) UnmarshalText(text []byte) error {
	s := strings.ToLower(strings.TrimSpace(string(text)))
	if s == "never" {
		*h = Never
		return nil
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < time.Millisecond {
		return fmt.Errorf(`expected a half-life of 1ms or more, such as "5m", or "never"; got %q`, text)
	}
	*h = HalfLife(d)
	return nil
}

// count returns how many half-lives fit in d.
func (h HalfLife) count(d time.Duration) float64 {
	if h == Never {
		return 0
	}
	return float64(d) / float64(h)
}

// A Level is a strength at a moment, from which every later strength follows.
type Level struct {
	Strength float64
	At       time.Time
}

// Value returns what is left at now. A clock that went back adds nothing.
func (l Level) Value(now time.Time, h HalfLife) float64 {
	return l.Strength * math.Exp2(-h.count(max(now.Sub(l.At), 0)))
}

// Plus returns the level at now, with amount added.
func (l Level) Plus(amount float64, now time.Time, h HalfLife) Level {
	return Level{l.Value(now, h) + amount, now}
}

// Rank orders levels of one half-life as their values do, at every later time,
// so that a store can keep cells sorted while they fade.
func (l Level) Rank(h HalfLife) float64 {
	return math.Log2(l.Strength) + h.count(time.Duration(l.At.UnixNano()))
}

// Round returns a strength as replies show it.
func Round(strength float64) float64 { return math.Round(strength*1e4) / 1e4 }
