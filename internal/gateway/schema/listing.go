package schema

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/jsonc"
)

// ForListing returns a mended schema as models' APIs take it: with no choice or condition at the top,
// but the properties of each alternative. It reports false if they would refuse an argument's name.
func ForListing(mended jsontext.Value) (_ jsontext.Value, ok bool) {
	root := decode[jsonc.Object](mended)
	all := merger{references: references{root: mended}, choices: map[string][]string{}, merged: map[string]bool{}}
	all.add(root, true)
	if root.Get("$ref") != nil {
		all.follow(root, true)
	}
	for _, name := range []string{"allOf", "anyOf", "oneOf"} {
		for _, alternative := range decode[[]jsontext.Value](root.Get(name)) {
			all.follow(decode[jsonc.Object](alternative), name == "allOf")
		}
	}
	size := len(root)
	for _, name := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"} {
		root.Set(name, nil)
	}
	changed := len(root) < size
	if changed {
		root.Set("unevaluatedProperties", nil) // it would refuse what only the parts that have gone allowed
	}
	var properties jsonc.Object
	for _, name := range all.names {
		if !plainName(name) {
			return nil, false
		}
		choices := unique(all.choices[name])
		value := jsontext.Value(choices[0])
		if len(choices) > 1 {
			value = jsontext.Value(`{"anyOf":[` + strings.Join(choices, ",") + `]}`)
		} else if value.Kind() != '{' { // the TypeScript SDK refuses a list with a property of `true`
			value, changed = jsontext.Value("{}"), true
		}
		properties = append(properties, jsonc.Member{Name: name, Value: value})
	}
	if !changed {
		return mended, true
	}
	if root.Set("properties", encode(properties)); len(all.required) > 0 {
		root.Set("required", encode(unique(all.required)))
	}
	return Mend(encode(root)), true // which drops references into what has gone
}

// A merger gathers the properties of a schema and of its alternatives.
type merger struct {
	references
	names    []string            // in the order first seen
	choices  map[string][]string // the schemas of each
	required []string
	merged   map[string]bool // the references that have been followed
}

// follow adds an alternative, or what it refers to.
func (m *merger) follow(alternative jsonc.Object, always bool) {
	ref := decode[string](alternative.Get("$ref"))
	if target := m.resolve(ref); target == nil {
		m.add(alternative, always)
	} else if !m.merged[ref] {
		m.merged[ref] = true
		m.add(decode[jsonc.Object](target), always)
	}
}

// add takes an alternative's properties. With always, every call must fit it.
func (m *merger) add(alternative jsonc.Object, always bool) {
	for _, p := range decode[jsonc.Object](alternative.Get("properties")) {
		if m.choices[p.Name] == nil {
			m.names = append(m.names, p.Name)
		} else if always {
			m.choices[p.Name] = nil
		}
		m.choices[p.Name] = append(m.choices[p.Name], string(p.Value))
	}
	if always {
		m.required = append(m.required, decode[[]string](alternative.Get("required"))...)
	}
}

// plainName is the rule of Anthropic's API for the name of an argument.
func plainName(name string) bool {
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_.-", r)
	})
}
