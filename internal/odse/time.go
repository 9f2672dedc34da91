package odse

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone database
)

// A moment is a row's time.
type moment struct {
	at        time.Time
	timestamp string // as the record gives it; empty while at is a wall clock in no known zone
	dateOnly  bool
}

const withOffset = "2006-01-02T15:04:05-07:00"

// stamp reads every row's time. A time without a zone takes, in this order, the zone that the
// payload names, the site's, the one offset that other rows state, the vendor's zone, or UTC.
func (t *table) stamp(rows []*row, site *time.Location) error {
	zones := map[string]*time.Location{"": site}
	offsets := map[int]bool{}
	var unplaced []*row
	for _, in := range rows {
		s, name := in.clock()
		if at, ok := parseUnix(s); ok {
			in.at, in.timestamp = at, at.Format(time.RFC3339)
			continue
		}
		at, zoned, err := parseISO(s)
		if err != nil {
			if s == "" {
				in.fail(fmt.Errorf("it has no %s", in.time))
			}
			in.fail(fmt.Errorf("the time %q is neither Unix time nor a date that starts with its year", s))
			return t.err
		}
		in.at, in.dateOnly = at, !strings.Contains(s, ":")
		if zoned {
			_, offset := at.Zone()
			offsets[offset], in.timestamp = true, at.Format(withOffset)
			continue
		}
		zone, loaded := zones[name]
		if !loaded {
			if zone = loadZone(name); zone == nil {
				return fmt.Errorf("unknown time zone %q", name)
			}
			zones[name] = zone
		}
		if zone == nil {
			unplaced = append(unplaced, in)
		} else {
			t.fail(in.place(zone))
		}
	}
	if len(unplaced) > 0 && len(offsets) > 1 {
		return errors.New("some times have no offset, and the others disagree")
	}
	zone := loadZone(t.zone)
	for offset := range offsets {
		zone = time.FixedZone("", offset)
	}
	for _, in := range unplaced {
		if zone == nil {
			in.timestamp = in.at.Format(time.RFC3339)
		} else {
			t.fail(in.place(zone))
		}
	}
	return t.err
}

// clock returns the row's date and time of day as one text, and the name of its zone, if any.
func (in *row) clock() (s, zone string) {
	const timeOfDay = "time | ReadingTime"
	s = in.text(in.time)
	if clock := in.text(timeOfDay); len(s) <= len(time.DateOnly) && !digits(s) && clock != s && in.mentions(timeOfDay) {
		s += " " + clock
	}
	if i := strings.LastIndexAny(s, " ["); i > 0 && i+1 < len(s) && 'A' <= s[i+1] && s[i+1] <= 'Z' {
		s, zone = strings.TrimSpace(s[:i]), strings.TrimSuffix(s[i+1:], "]")
	}
	return s, cmp.Or(zone, in.zoneName)
}

// place reads m's wall clock in a zone, unless a change of the clocks skips or repeats it.
func (m *moment) place(zone *time.Location) error {
	wall, matches := m.at, map[int]bool{}
	for _, day := range []int{-1, 1} {
		_, offset := wall.AddDate(0, 0, day).In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := at.Zone(); actual == offset {
			m.at, m.timestamp, matches[offset] = at, at.Format(withOffset), true
		}
	}
	if len(matches) != 1 {
		return fmt.Errorf("%s is not one moment in %s", wall.Format(time.DateTime), zone)
	}
	return nil
}

// parseUnix reads seconds or milliseconds from 2001 to 2096. Digits outside those years are
// more likely 20260209 or a spreadsheet's count of days.
func parseUnix(s string) (time.Time, bool) {
	whole, fraction, _ := strings.Cut(s, ".")
	n, _ := strconv.ParseInt(whole, 10, 64)
	if n >= 1e12 {
		n /= 1000
	}
	return time.Unix(n, 0).UTC(), digits(whole+fraction) && 1e9 <= n && n < 4e9
}

var isoMarks = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("/", "-", "T", " ", " +", "+", " -", "-")
})

// parseISO reads a date that starts with its year: in 01/02/2026, either number may be the month.
func parseISO(s string) (at time.Time, zoned bool, err error) {
	s = isoMarks().Replace(s)
	for _, clock := range []string{" 15:04:05", " 15:04"} {
		for _, offset := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if at, err = time.ParseInLocation("2006-1-2"+clock+offset, s, time.UTC); err == nil {
				return at, offset != "", nil
			}
		}
	}
	at, err = time.Parse("2006-1-2", s)
	return at, false, err
}

// loadZone returns the zone with an IANA name or an offset, or nil. An abbreviation such as
// CST is several zones.
func loadZone(name string) *time.Location {
	if name == "UTC" || name == "GMT" {
		return time.UTC
	}
	if at, err := time.Parse("Z07:00", strings.TrimPrefix(strings.TrimPrefix(name, "UTC"), "GMT")); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset)
	}
	if !strings.Contains(name, "/") {
		return nil
	}
	zone, _ := time.LoadLocation(name)
	return zone
}
