package odse

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A shape is one layout of a vendor's replies. Wherever it names a field, "a | b.c" means
// the first of these that has a value, and letter case, spaces and punctuation do not count.
type shape struct {
	csv     bool            // whether the rows may come as CSV
	rows    string          // where JSON holds the rows, or the only row; "." is the top
	has     string          // a field that tells this shape from the vendor's others
	flatten func(node) node // brings a row's readings to its top level

	time  string
	zone  string        // of a vendor whose clocks are all in one zone
	asset string        // what tells one device's rows from another's
	every time.Duration // the usual interval

	read    func(*row) record
	readAll func(*row) []record // instead of read, where a row is not always one record
}

// A row that lacks one of these fields takes it from the objects around the rows.
const (
	zoneField = "timezone | tz | timezone_id | timezone_name | utc_offset"
	unitField = "unit"
	codeField = "code"
)

// convert reads payload by the first shape that fits it.
func convert(shapes []shape, payload string, site *time.Location) ([]jsontext.Value, error) {
	doc, err := parse(payload)
	if err != nil {
		return nil, err
	}
	for _, s := range shapes {
		t := &table{shape: s, separator: doc.separator, paths: map[string][]string{}, envelope: map[string]string{}}
		if rows := t.locate(&doc.root); len(rows) > 0 {
			return t.convert(rows, site)
		}
	}
	return nil, errors.New("it holds no rows in a layout of this vendor's")
}

// A table is one payload being read as one shape.
type table struct {
	shape
	separator rune
	paths     map[string][]string // a shape's lists of names, folded and split
	envelope  map[string]string   // what the payload says once for all its rows
	hours     float64             // the rows' interval
	last      counter
	err       error // the first; reading goes on, so that a vendor's table needs no checks
}

func (t *table) fail(err error) { t.err = cmp.Or(t.err, err) }

// fail names the row, counting from 1.
func (in *row) fail(err error) {
	if err != nil && in.err == nil {
		in.err = fmt.Errorf("row %d: %w", in.index+1, err)
	}
}

func (t *table) split(names string) []string {
	paths, ok := t.paths[names]
	if !ok {
		for name := range strings.SplitSeq(names, "|") {
			paths = append(paths, fold(name))
		}
		t.paths[names] = paths
	}
	return paths
}

// locate returns the payload's rows, or none if it has another shape.
func (t *table) locate(root *node) []*row {
	var items []node
	if t.separator != 0 && t.csv {
		items = root.children
	} else if t.separator == 0 && t.rows != "" {
		items = t.unwrap(root)
	}
	rows := make([]*row, len(items))
	for i, item := range items {
		in := &row{table: t, node: item, index: i}
		in.zoneName = in.text(zoneField)
		if t.flatten != nil {
			if in.node = t.flatten(item); in.mentions(zoneField) {
				in.zoneName = in.text(zoneField)
			}
		}
		rows[i] = in
	}
	if t.has != "" && !slices.ContainsFunc(rows, func(in *row) bool { return in.mentions(t.has) }) {
		return nil
	}
	return rows
}

// unwrap returns the rows inside a JSON reply, and notes what the objects around them say.
func (t *table) unwrap(root *node) []node {
	for _, path := range t.split(t.rows) {
		list, repeated := root.find(path)
		if list == nil || list.scalar() {
			continue
		}
		if repeated {
			t.fail(errors.New("two lists of rows"))
		}
		t.note(root)
		if name, _, _ := strings.Cut(path, "."); name != "" && name != path {
			parent, _ := root.find(name)
			t.note(parent)
		}
		if list.kind == '{' {
			return []node{*list}
		}
		return list.children
	}
	return nil
}

func (t *table) note(around *node) {
	in := &row{table: t, node: *around}
	for _, names := range []string{zoneField, unitField, codeField} {
		t.envelope[names] = in.text(names)
	}
}

func (t *table) convert(rows []*row, site *time.Location) ([]jsontext.Value, error) {
	if len(rows) > maxRecords {
		return nil, errTooLarge
	}
	if err := t.stamp(rows, site); err != nil {
		return nil, err
	}
	for _, in := range rows {
		in.assetID = in.text(t.asset)
	}
	// Intervals and counters need each device's rows in order of time. Records keep the payload's order.
	slices.SortFunc(rows, func(a, b *row) int {
		return cmp.Or(strings.Compare(a.assetID, b.assetID), a.at.Compare(b.at), a.index-b.index)
	})
	t.hours = t.interval(rows)

	// A record is several times the size of its JSON, so each is encoded as soon as it is read.
	byRow, count, measured := make([][]jsontext.Value, len(rows)), 0, false
	for _, in := range rows {
		records := in.records()
		in.node = node{} // its values take more room than its records will
		for i := range records {
			encoded, err := json.Marshal(&records[i])
			if err != nil {
				in.fail(errors.New("its energy cannot be worked out: the rows keep no steady interval, or a number is too large"))
			}
			byRow[in.index] = append(byRow[in.index], encoded)
			measured = measured || records[i].KWh.present
		}
		if count += len(records); count > maxRecords {
			t.fail(errTooLarge)
		}
		if t.err != nil {
			return nil, t.err
		}
	}
	if !measured {
		return nil, errors.New("no row has power or energy")
	}
	return slices.Concat(byRow...), nil
}

func (in *row) records() (records []record) {
	if in.readAll != nil {
		records = in.readAll(in)
	} else {
		records = []record{in.read(in)}
	}
	for i := range records {
		records[i].Timestamp = in.timestamp
		in.fail(records[i].conform())
	}
	return records
}

// interval returns the hours that a power reading stands for: the vendor's usual interval,
// unless the rows plainly keep another. It is NaN when the rows are closer than usual but keep
// no steady interval, which spoils exactly those records whose energy would be a guess.
func (t *table) interval(sorted []*row) float64 {
	var gaps []time.Duration
	for i, in := range sorted[1:] {
		switch before := sorted[i]; {
		case in.assetID != before.assetID:
		case in.at.After(before.at):
			gaps = append(gaps, in.at.Sub(before.at))
		case in.dateOnly:
			t.fail(errors.New("rows share a date, and their time of day is unknown"))
		}
	}
	if len(gaps) == 0 {
		return t.every.Hours()
	}
	slices.Sort(gaps)
	median := gaps[(len(gaps)-1)/2]
	near := func(gap time.Duration) bool { return (gap - median).Abs() <= median/10 }
	// Missing rows make gaps longer, never shorter.
	steady := median >= time.Minute && near(gaps[len(gaps)/4]) && near(gaps[len(gaps)/2])
	switch {
	case near(t.every):
		return t.every.Hours()
	case median < t.every && !steady:
		return math.NaN()
	case median < t.every, steady && len(gaps) > 1 && median <= time.Hour:
		return median.Hours()
	}
	return t.every.Hours()
}

// over returns the energy of a power held for the row's interval.
func (in *row) over(power number) number {
	if power.value == 0 {
		return power
	}
	return power.times(in.hours)
}

// A counter is a running total of energy, as one row reported it.
type counter struct {
	total number
	row   *row
}

// rise returns how far a running total has risen since the device's previous row. It is
// missing where the total starts: at the first row, and when a new day resets it.
func (in *row) rise(total number, daily bool) number {
	last := in.last
	in.last = counter{total, in}
	if !total.present || !last.total.present || last.row.assetID != in.assetID {
		return number{}
	}
	rise := total.minus(last.total)
	newDay := in.at.Format(time.DateOnly) != last.row.at.Format(time.DateOnly)
	if newDay && (daily || rise.value < 0) {
		return number{}
	}
	if rise.value < 0 || rise.value > 0 && in.at.Equal(last.row.at) {
		in.fail(errors.New("a running total falls or has two values: a glitch, or several devices"))
	}
	return rise
}

// sinceMidnight returns an interval's energy, given the day's total so far and the power.
func (in *row) sinceMidnight(today, kW number) number {
	return in.rise(today, true).or(in.over(kW))
}
