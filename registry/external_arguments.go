package registry

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/gateway"
)

// declared is what coercion reads of a schema.
type declared struct {
	Type       jsontext.Value            `json:"type"` // a name, or a list of them
	AnyOf      []declared                `json:"anyOf"`
	Items      *declared                 `json:"items"`
	Properties map[string]jsontext.Value `json:"properties"`
}

// coerceExternal gives strings the types that the tool declares for them. The server does the validating.
func coerceExternal(t gateway.Tool, raw jsontext.Value) (jsontext.Value, error) {
	schema := sync.OnceValue(func() (d declared) {
		_ = json.Unmarshal(t.Schemas().Input, &d, lenient) // what cannot be read is not coerced
		return d
	})
	out := []byte("{")
	err := members(raw, func(key string, value jsontext.Value) error {
		if key == "wait_for_previous" && schema().Properties[key] == nil {
			return nil
		}
		var property declared
		if (value.Kind() == '"' || value.Kind() == '[') && json.Unmarshal(schema().Properties[key], &property, lenient) == nil {
			value = property.coerce(value)
		}
		out, _ = jsontext.AppendQuote(out, key) // it was read from JSON
		out = append(append(append(out, ':'), value...), ',')
		return nil
	})
	return append(bytes.TrimSuffix(out, []byte(",")), '}'), err
}

func (d declared) coerce(v jsontext.Value) jsontext.Value {
	if d.Type == nil { // an optional value, as pydantic writes it
		if options := slices.DeleteFunc(d.AnyOf, func(o declared) bool { return string(o.Type) == `"null"` }); len(options) == 1 {
			return options[0].coerce(v)
		}
	}
	allows := func(name string) bool { return bytes.Contains(d.Type, []byte(name)) }
	var s string
	if v.Kind() == '"' && !allows("string") && json.Unmarshal(v, &s) == nil {
		inner := jsontext.Value(strings.TrimSpace(s))
		switch kind := inner.Kind(); {
		case inner.IsValid() && (kind == '0' && (allows("number") || allows("integer")) || (kind == 't' || kind == 'f') && allows("boolean") ||
			kind == '{' && allows("object") || kind == '[' && allows("array")):
			v = inner
		case allows("array") && s != "":
			v = slices.Concat([]byte("["), v, []byte("]"))
		}
	}
	var items []jsontext.Value
	if v.Kind() == '[' && d.Items != nil && json.Unmarshal(v, &items) == nil {
		for i := range items {
			items[i] = d.Items.coerce(items[i])
		}
		v, _ = json.Marshal(items) // they have just been read
	}
	return v
}
