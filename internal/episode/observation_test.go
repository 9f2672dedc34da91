package episode

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const oneCall = `{"mcp_tools":[{"tool":"t","args":{"note":"} \" \\"}}]}`

func TestParseObservation(t *testing.T) {
	const unreadable = -1
	for output, want := range map[string]int{
		"":                                     0,
		"plain words }":                        0,
		`{"other":1}`:                          0,
		oneCall:                                1,
		"\ufeff" + oneCall + "\r\n\r\n":        1,
		`an odd " and { then ` + oneCall:       1,
		"{\n \"mcp_tools\": [\n{},\n{}]\n}\n":  2,
		oneCall + "\n" + `{"mcp_tools":[]}`:    0,
		oneCall + "\ndone":                     unreadable,
		`{"mcp_tools":[{"tool":"t"},]}`:        unreadable,
		`{"mcp_tools":[{"tool":"t"}`:           unreadable,
		`{"mcp_tools":{"tool":"t","args":{}}}`: unreadable,
	} {
		o, err := parseObservation([]byte(output), false)
		if (err != nil) != (want == unreadable) || len(o.Calls) != max(want, 0) {
			t.Errorf("%q: %d calls, %v; want %d", output, len(o.Calls), err, want)
		}
	}
}

func TestAnObservationMayBeAsLargeAsTheLimit(t *testing.T) {
	for _, over := range []int{0, 1, 5000} {
		stdout := tail{limit: observedOutput}
		fmt.Fprintf(&stdout, "chatter\n{%s\r\n", strings.Repeat(" ", maxObservation+over-len(oneCall))+oneCall[1:])
		if o, err := parseObservation(stdout.bytes(), stdout.dropped() > 0); (len(o.Calls) == 1) != (over == 0) || (err == nil) != (over == 0) {
			t.Errorf("%d bytes over: %d calls, %v", over, len(o.Calls), err)
		}
	}
}

// Whatever comes before an observation, and whatever its strings hold, it is found.
func FuzzObservation(f *testing.F) {
	f.Add(`{"a":"\`, `}"\`)
	f.Fuzz(func(t *testing.T, chatter, tool string) {
		_, _ = parseObservation([]byte(chatter), true)
		quoted, err := json.Marshal(tool)
		if err != nil {
			t.Skip("not UTF-8")
		}
		o, err := parseObservation([]byte(chatter+`{"mcp_tools":[{"tool":`+string(quoted)+"}]}\n"), false)
		if err != nil || len(o.Calls) != 1 || o.Calls[0].Tool != tool {
			t.Errorf("got %+v, %v", o, err)
		}
	})
}
