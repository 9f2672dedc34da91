package schema

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"castellan/internal/jsonc"
)

// elsewhere is a schema that a server can fetch, and Mend cannot.
const elsewhere = "https://example.com/elsewhere"

func parse(t *testing.T, text string) any {
	t.Helper()
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return doc
}

func valid(t *testing.T, schema []byte) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	added := errors.Join(compiler.AddResource("tool.json", parse(t, string(schema))),
		compiler.AddResource(elsewhere, parse(t, `{"type":["object","array"],"properties":{"a":{}},"prefixItems":[{}]}`)))
	compiled, err := compiler.Compile("tool.json")
	if err = errors.Join(added, err); err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	return compiled
}

func TestMend(t *testing.T) {
	const sound = `{"maximum":9007199254740993,"type":["integer","null"],"x-own":{"type":"int"},"default":{"type":"int"}}`
	for property, want := range map[string]string{
		sound:                                               sound,
		`{"$ref":"#/properties"}`:                           `{"$ref":"#/properties"}`,
		`{"type":"int"}`:                                    `{"type":"integer"}`,
		`{"type":["Float","None","number"]}`:                `{"type":["number","null"]}`,
		`{"type":"Widget","description":"w"}`:               `{"description":"w"}`,
		`{"type":"list"}`:                                   `{"type":"array","items":{}}`,
		`{"items":["str",{"type":"bool"}]}`:                 `{"items":{"anyOf":[{"type":"string"},{"type":"boolean"},{}]}}`,
		`{"items":["str"],"maxItems":1}`:                    `{"items":{"anyOf":[{"type":"string"}]},"maxItems":1}`,
		`{"oneOf":["date","uuid"]}`:                         `{"anyOf":[{"type":"string"},{"type":"string"}]}`,
		`{"not":{"type":"Widget"}}`:                         `{}`,
		`{"not":{"const":1,"title":7}}`:                     `{"not":{"const":1}}`,
		`{"if":{"minimum":"1"},"then":false}`:               `{}`,
		`{"required":[null]}`:                               `{}`,
		`{"type":"int","oneOf":[{"const":1}]}`:              `{"type":"integer","oneOf":[{"const":1}]}`,
		`{"prefixItems":{},"items":false}`:                  `{}`,
		`{"anyOf":[{"type":"dict"}],"oneOf":7}`:             `{"anyOf":[{"type":"object"}]}`,
		`"int"`:                                             `{"type":"integer"}`,
		`null`:                                              `{}`,
		`{"$ref":"#/$defs/gone"}`:                           `{}`,
		`{"$ref":"https://example.com/s"}`:                  `{}`,
		`{"properties":["a"],"additionalProperties":false}`: `{}`,
		`{"oneOf":["int"],"items":{"$ref":"#/properties/n/oneOf/0"}}`:                                 `{"items":{},"anyOf":[{"type":"integer"}]}`,
		`{"description":null,"enum":[],"minimum":"1","exclusiveMaximum":true,"minLength":-1,"not":3}`: `{}`,
		`{"properties":{"type":{"type":"str","required":true}},"required":["a","a"]}`:                 `{"properties":{"type":{"type":"string"}},"required":["a","type"]}`,
	} {
		got := Mend(jsontext.Value(`{"properties":{"n":` + property + `}}`))
		if want = `{"type":"object","properties":{"n":` + want + `}}`; string(got) != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
		valid(t, got)
	}
	for _, input := range []string{"", "null", "[]", `{"type":"string","properties":[],"required":true}`} {
		if got := Mend(jsontext.Value(input)); string(got) != `{"type":"object","properties":{}}` {
			t.Errorf("%s: got %s", input, got)
		}
	}
}

func TestMendingRefusesNothingThatTheServerAllows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	leaves := []string{`{"$ref":"` + elsewhere + `"}`, `{"type":"string"}`, `{"type":"array"}`, `{"required":["a"]}`, `true`, `false`, `{"$ref":"#/$defs/d"}`}
	shapes := []string{
		`{"not":?}`, `{"oneOf":[?,?]}`, `{"anyOf":[?,?],"oneOf":[?,?]}`, `{"if":?,"then":?,"else":?}`, `{"contains":?,"maxContains":1}`, `{"properties":{"a":?}}`,
		`{"allOf":[?],"unevaluatedProperties":false}`, `{"allOf":[?],"unevaluatedItems":false}`,
	}
	var grow func(depth int, leaves []string) string
	grow = func(depth int, leaves []string) string {
		if random.IntN(depth+1) == 0 {
			return leaves[random.IntN(len(leaves))]
		}
		shape := shapes[random.IntN(len(shapes))]
		for strings.Contains(shape, "?") {
			shape = strings.Replace(shape, "?", grow(depth-1, leaves), 1)
		}
		return shape
	}
	for range 1000 {
		input := jsontext.Value(`{"properties":{"n":` + grow(3, leaves) + `},"$defs":{"d":` + grow(1, leaves[:len(leaves)-1]) + `}}`)
		before, after := valid(t, input), valid(t, Mend(input))
		for _, value := range []string{`1`, `"s"`, `{}`, `{"a":1}`, `{"a":{},"b":1}`, `[]`, `[1]`, `[{},1]`} {
			if arguments := parse(t, `{"n":`+value+`}`); before.Validate(arguments) == nil && after.Validate(arguments) != nil {
				t.Fatalf("%s allows %s, and %s does not", string(input), value, string(Mend(input)))
			}
		}
	}
}

func TestForListing(t *testing.T) {
	for input, want := range map[string]string{
		`{"properties":{"a":{"oneOf":[{}]}}}`:                                           `{"type":"object","properties":{"a":{"oneOf":[{}]}}}`,
		`{"properties":{"a":true}}`:                                                     `{"type":"object","properties":{"a":{}}}`,
		`{"allOf":[{"anyOf":[{"properties":{"a":{}}}]}],"unevaluatedProperties":false}`: `{"type":"object","properties":{}}`,
		`{"properties":{"ids[]":{}}}`:                                                   ``,
		`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["a"]},{"properties":{"k":{"const":2}}}]}`: `{"type":"object","properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{}}}`,
		`{"$ref":"#/$defs/in","$defs":{"in":{"properties":{"a":{}},"required":["a"]}}}`:                         `{"type":"object","properties":{"a":{}},"$defs":{"in":{"properties":{"a":{}},"required":["a"]}},"required":["a"]}`,
	} {
		if got, ok := ForListing(Mend(jsontext.Value(input))); string(got) != want || ok != (want != "") {
			t.Errorf("got %s\nwant %s", string(got), want)
		} else if ok {
			valid(t, got)
		}
	}
}

func FuzzMend(f *testing.F) {
	f.Add(`{"properties":{"n":{"type":["int","None"],"items":["str"],"not":{"$ref":"#/$defs/a"},"required":true}},"$defs":{"a":{"enum":[1]}}}`)
	f.Add(`{"oneOf":[{"$ref":"#/definitions/in"},{"properties":{"k":true}}],"definitions":{"in":{"properties":{"k":{"minLength":1}}}}}`)
	f.Fuzz(func(t *testing.T, input string) {
		if !jsontext.Value(input).IsValid() {
			return
		}
		mended := Mend(jsontext.Value(input))
		if !mended.IsValid() || decode[jsonc.Object](mended).Get("properties").Kind() != '{' {
			t.Errorf("mended to %s", mended)
		}
		if listed, ok := ForListing(mended); ok && (!listed.IsValid() || decode[jsonc.Object](listed).Get("anyOf") != nil) {
			t.Errorf("listed as %s", listed)
		}
	})
}
