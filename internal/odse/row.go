package odse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A row is what a vendor's table reads a record from. Null, an empty cell and an absent
// field are "no value"; any other value that cannot be read fails the whole payload.
type row struct {
	*table
	moment
	node     node
	index    int // in the payload
	assetID  string
	zoneName string
}

// mentions reports whether the row has one of the fields, with a value or without.
func (in *row) mentions(names string) bool {
	return slices.ContainsFunc(in.split(names), func(path string) bool {
		n, _ := in.node.find(path)
		return n != nil
	})
}

func (in *row) text(names string) string {
	if names == "" {
		return ""
	}
	for _, path := range in.split(names) {
		n, repeated := in.node.find(path)
		if n == nil || n.empty() {
			continue
		}
		if repeated || !n.scalar() || len(n.text) > maxText {
			in.fail(fmt.Errorf("%s is not one short value", path))
			return ""
		}
		return n.text
	}
	return in.envelope[names]
}

// code is text, with a whole number that was exported as "512.0" restored to "512".
func (in *row) code(names string) string {
	s := in.text(names)
	if i := strings.IndexAny(s, ".,"); i > 0 && digits(s[:i]) && slices.Contains([]string{"0", "00"}, s[i+1:]) {
		return s[:i]
	}
	return s
}

func (in *row) number(names string) number {
	s := in.text(names)
	if s == "" {
		return number{}
	}
	// Semicolons and tabs come from spreadsheets, in which either mark may be the decimal one.
	if in.separator == ';' || in.separator == '\t' {
		s = strings.Replace(s, ",", ".", 1)
		whole, fraction, _ := strings.Cut(strings.TrimLeft(s, "+-"), ".")
		if len(fraction) == 3 && len(whole) <= 3 && strings.Trim(whole, "0") != "" {
			in.fail(fmt.Errorf("%s may have a thousands separator", s))
		}
	}
	v, err := strconv.ParseFloat(s, 64)
	if err != nil || strings.Trim(s, "0123456789+-.eE") != "" {
		in.fail(fmt.Errorf("%q is not a decimal number", s))
	}
	return some(v)
}

// required is number for a reading without which the row means nothing.
func (in *row) required(names string) number {
	n := in.number(names)
	if !n.present {
		in.fail(fmt.Errorf("it has no %s", names))
	}
	return n
}

// inUnit reads a number in the unit that the payload states, or else the usual one, and
// returns it in kilo-base, where base is "w" or "wh".
func (in *row) inUnit(names, base, usual string) number {
	n := in.number(names)
	switch unit := strings.ToLower(cmp.Or(in.text(unitField), usual)); unit {
	case base:
		return n.kilo()
	case "m" + base:
		return n.times(1000)
	case "k" + base:
	default:
		in.fail(fmt.Errorf("unknown unit %q", unit))
	}
	return n
}

func digits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// states lists a vendor's status codes for each health, divided by spaces.
type states struct{ normal, standby, warning, critical, fault, offline string }

// of returns the health of a status in any letter case, or "" if it is not listed.
func (s states) of(status string) health {
	status = strings.ReplaceAll(status, " ", "_")
	for _, listed := range []struct {
		health health
		codes  string
	}{{normal, s.normal}, {standby, s.standby}, {warning, s.warning}, {critical, s.critical}, {fault, s.fault}, {offline, s.offline}} {
		for code := range strings.FieldsSeq(listed.codes) {
			if strings.EqualFold(code, status) {
				return listed.health
			}
		}
	}
	return ""
}

// bySign returns the health that a reading implies, or "" if it is missing.
func bySign(n number, negative, zero, positive health) health {
	if !n.present {
		return ""
	}
	return [...]health{negative, zero, positive}[cmp.Compare(n.value, 0)+1]
}
