package registry

import (
	"context"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/fault"
)

type echoArgs struct {
	Zone   zone           `json:"zone,omitzero"`
	Signal name           `json:"signal,omitzero"`
	Text   string         `json:"text,omitzero" max:"8"`
	Mood   string         `json:"mood,omitzero" enum:"done,failed"`
	Value  scalar         `json:"value,omitzero"`
	Amount amount         `json:"amount,omitzero" above:"0" max:"1e6"`
	Count  int            `json:"count,omitzero" min:"1"`
	Free   bool           `json:"free,omitzero"`
	Tags   []string       `json:"tags,omitzero" max:"3"`
	Object jsontext.Value `json:"object,omitzero"`
}

// echo has an argument of each kind, and returns them as a handler gets them.
var echo = define(Card{Name: "echo", Domain: Meta}, func(_ context.Context, _ *Call, a echoArgs) (echoArgs, error) { return a, nil })

func callEcho(t *testing.T, args string) Result {
	r := inMemory(t)
	r.tools = []*tool{echo}
	return r.Call(t.Context(), Request{Name: echo.Name, Arguments: jsontext.Value(args)})
}

func TestArgumentsAreCoercedByType(t *testing.T) {
	for _, c := range [][2]string{
		{``, `{}`},
		{`null`, `{}`},
		{`"{\"count\":2}"`, `{"count":2}`},
		{`{"zone":null,"amount":"","tags":null,"agent":null}`, `{}`},
		{`{"wait_for_previous":true,"agent":"ada"}`, `{}`},
		{`{"amount":"2.0","count":" 7 ","free":"True"}`, `{"amount":2,"count":7,"free":true}`},
		{`{"amount":1e6,"count":3.0}`, `{"amount":1000000,"count":3}`},
		{`{"amount":"\u0032","free":"true\n"}`, `{"amount":2,"free":true}`},
		{`{"text":"[1, 2]"}`, `{"text":"[1, 2]"}`},
		{`{"mood":" Done"}`, `{"mood":"done"}`},
		{`{"value":2.50}`, `{"value":"2.50"}`},
		{`{"zone":".\\src//a.go"}`, `{"zone":"src/a.go"}`},
		{`{"tags":"a,b"}`, `{"tags":["a,b"]}`},
		{`{"tags":"[id]/page.tsx"}`, `{"tags":["[id]/page.tsx"]}`},
		{`{"tags":" [\"a\", \"b\", \"a\"]"}`, `{"tags":["a","b"]}`},
		{`{"object":"{\"n\":12345678901234567890}"}`, `{"object":{"n":12345678901234567890}}`},
	} {
		if got := callEcho(t, c[0]); string(got.Object) != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got.Object, c[1])
		}
	}
}

func TestBadArgumentIsNamedWithWhatWasExpected(t *testing.T) {
	for _, c := range [][2]string{
		{`[1]`, `arguments: expected an object, got [1]`},
		{`{"count":1,"count":2}`, `arguments: duplicate object member name "count"`},
		{`{"amoumt":1}`, `unknown argument "amoumt"; did you mean "amount"?`},
		{`{"Zone":"a"}`, `unknown argument "Zone"; did you mean "zone"?`},
		{`{"body":"a"}`, `unknown argument "body"; did you mean "text"?`},
		{`{"path":"a"}`, `unknown argument "path"; did you mean "zone"?`},
		{`{"urgency":1}`, `unknown argument "urgency"; expected one of zone, signal, `},
		{`{"agent":7}`, `agent: expected a string, got 7`},
		{`{"amount":0}`, `amount: expected a number above 0 and at most 1000000, got 0`},
		{`{"amount":1000001}`, `amount: expected a number above 0`},
		{`{"amount":"NaN"}`, `amount: expected a number`},
		{`{"amount":1e999}`, `amount: expected a number`},
		{`{"amount":"1,5"}`, `amount: expected a number`},
		{`{"amount":true}`, `amount: expected a number`},
		{`{"count":1.5}`, `count: expected a whole number, got 1.5`},
		{`{"count":1e19}`, `count: expected a whole number`},
		{`{"count":-1}`, `count: expected a whole number at least 1, got -1`},
		{`{"free":"maybe"}`, `free: expected true or false, got "maybe"`},
		{`{"text":7}`, `text: expected a string, got 7`},
		{`{"text":"ééééé"}`, `text: expected at most 8 bytes, got 10`},
		{`{"text":"\ud800"}`, `text: expected valid Unicode`},
		{`{"text":"\u0000"}`, `text: expected text, got a zero byte`},
		{`{"mood":"sad"}`, `mood: expected one of done, failed; got "sad"`},
		{`{"zone":"src/*.go"}`, `zone: expected one zone, got the glob`},
		{`{"tags":["a",7]}`, `tags: expected a string, got 7`},
		{`{"tags":["a","b","c","d"]}`, `tags: expected at most 3 items`},
		{`{"object":[]}`, `object: expected an object, got []`},
	} {
		err := callEcho(t, c[0]).Err
		if err == nil || err.Code != fault.InvalidArguments || !strings.HasPrefix(err.Message, c[1]) || err.Hint == "" {
			t.Errorf("%s: got %v, want %s", c[0], err, c[1])
		}
	}
}

func TestRequiredArgumentIsNamed(t *testing.T) {
	r := inMemory(t)
	for _, d := range Descriptions() {
		for _, required := range d.InputSchema.Required {
			var args map[string]jsontext.Value
			if err := json.Unmarshal(d.Examples[0].Arguments, &args); err != nil {
				t.Fatal(err)
			}
			delete(args, required)
			rest, _ := json.Marshal(args)
			if err := r.Call(t.Context(), Request{Name: d.Name, Arguments: rest}).Err; err == nil || !strings.HasPrefix(err.Message, required+": required") {
				t.Errorf("%s without %s: got %v", d.Name, required, err)
			}
		}
	}
}

func TestUnknownToolNamesTheNearest(t *testing.T) {
	got := inMemory(t).Call(t.Context(), Request{Name: "deposit_signal"})
	if !got.Unknown || !strings.Contains(got.Err.Message, "nearest are castellan_deposit_signal") {
		t.Errorf("got %s", got.Object)
	}
}

// Whatever its arguments, a call gives one JSON object, and a failure is short and not an internal one.
func FuzzArguments(f *testing.F) {
	for i, tool := range catalogue {
		for _, example := range tool.Examples {
			f.Add(uint(i), example.Arguments)
		}
		f.Add(uint(i), `{"`+strings.Repeat("x", 5000)+`":1}`)
		for _, p := range tool.params() {
			for _, value := range []string{`"../` + strings.Repeat("[", 5000) + `"`, `"[{"`, `" "`, `-0`, `9007199254740992`, `[null]`, `[""]`} {
				f.Add(uint(i), `{"`+p.name+`":`+value+`}`)
			}
		}
	}
	r := inMemory(f)
	f.Fuzz(func(t *testing.T, i uint, args string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		tool := catalogue[i%uint(len(catalogue))]
		got := r.Call(ctx, Request{Name: tool.Name, Arguments: jsontext.Value(args), Yield: cancel})
		if !got.Object.IsValid() || got.Object.Kind() != '{' ||
			got.Err != nil && (got.Err.Code == fault.Internal || got.Err.Code == fault.StoreUnavailable || len(got.Err.Message) > 2048) {
			t.Errorf("%s %.200s: got %.300s", tool.Name, args, got.Object)
		}
	})
}
