// Package schema mends the input schemas of other servers' tools. A model's API refuses a
// whole request over one malformed schema, which would take every other tool away too.
//
// A sound schema keeps its meaning and its numbers. What cannot be mended is dropped, so a mended
// schema may allow more than its server does, but never less.
package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/jsonc"
)

// maxDepth bounds the work, since each level is parsed again. Anything is allowed below it.
const maxDepth = 32

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decode returns the zero value for JSON of another shape.
func decode[T any](v jsontext.Value) (out T) {
	if json.Unmarshal(v, &out, lenient) != nil {
		var zero T
		return zero
	}
	return out
}

func encode(v any) jsontext.Value {
	data, _ := json.Marshal(v, lenient) // it was read from JSON
	return data
}

// Mend returns a valid schema of an object that has properties.
func Mend(input jsontext.Value) jsontext.Value {
	m := &mender{references: references{root: input}, tracksItems: bytes.Contains(input, []byte(`"unevaluatedItems"`))}
	mended := m.mend()
	if m.loosened == 0 || !bytes.Contains(mended, []byte(`"$ref"`)) {
		return mended
	}
	m.looseRefs = true
	return (&mender{references: references{root: m.mend()}}).mend() // which drops references into what has gone
}

type mender struct {
	references

	tracksItems bool // root has unevaluatedItems, which an added items takes the items from

	loosened  int  // counts the changes after which a part may allow more than it did
	looseRefs bool // a reference may lead to such a part, and so counts as one
}

func (m *mender) mend() jsontext.Value {
	root := jsonc.Object{{Name: "type", Value: jsontext.Value(`"object"`)}, {Name: "properties", Value: jsontext.Value("{}")}}
	in := decode[jsonc.Object](m.root)
	in.Set("type", nil)
	for _, member := range m.object(in, 0) {
		if member.Name == "properties" {
			root.Set(member.Name, member.Value)
		} else {
			root = append(root, member)
		}
	}
	return encode(root)
}

func (m *mender) schema(v jsontext.Value, depth int) jsontext.Value {
	switch kind := v.Kind(); {
	case kind == 't' || kind == 'f' || string(v) == "{}":
		return v
	case kind == '{' && depth < maxDepth:
		return encode(m.object(decode[jsonc.Object](v), depth))
	case kind == '"': // "n": "integer"
		m.loosened++
		return encode(m.object(jsonc.Object{{Name: "type", Value: v}}, depth))
	}
	m.loosened++
	return jsontext.Value("{}")
}

// annotations are the checked keywords that have no bearing on what is allowed.
var annotations = []string{"title", "description", "examples", "$comment", "readOnly", "writeOnly", "deprecated"}

func (m *mender) object(in jsonc.Object, depth int) (out jsonc.Object) {
	seen := map[string]bool{}
	var loose []string
	for _, member := range in {
		before := m.loosened
		if member.Name == "items" && member.Value.Kind() == '[' {
			member.Value = tupleItems(in)
			m.loosened++
		}
		if member.Value = m.keyword(member.Name, member.Value, depth+1); member.Value != nil && !seen[member.Name] {
			out, seen[member.Name] = append(out, member), true
		} else if !slices.Contains(annotations, member.Name) {
			m.loosened++
		}
		if m.loosened > before {
			loose = append(loose, member.Name)
		}
	}
	if loose != nil {
		out = withoutNarrowing(out, loose)
	}
	// Draft 3 marked the property itself as required.
	var required []string
	for _, p := range decode[jsonc.Object](in.Get("properties")) {
		if strings.Contains(string(p.Value), `"required"`) && decode[jsonc.Object](p.Value).Get("required").Kind() == 't' {
			required = append(required, p.Name)
		}
	}
	if required != nil {
		out.Set("required", encode(unique(append(decode[[]string](out.Get("required")), required...))))
	}
	// This is valid without items, but OpenAI and Gemini refuse it.
	if strings.Contains(string(out.Get("type")), `"array"`) && out.Get("items") == nil {
		out.Set("items", jsontext.Value("{}"))
		if m.tracksItems {
			m.loosened++
		}
	}
	return out
}

// withoutNarrowing removes the keywords that would allow less because those named in loose now allow more, or have gone.
func withoutNarrowing(o jsonc.Object, loose []string) jsonc.Object {
	drop := map[string]bool{"unevaluatedProperties": true, "unevaluatedItems": true}
	for _, name := range loose {
		switch name {
		case "not":
			drop["not"] = true
		case "if":
			drop["if"], drop["then"], drop["else"] = true, true, true
		case "contains":
			drop["maxContains"] = true
		case "oneOf": // a value may now match two
			drop["oneOf"] = true
		case "properties", "patternProperties":
			drop["additionalProperties"] = drop["additionalProperties"] || o.Get(name) == nil
		case "prefixItems":
			drop["items"] = o.Get(name) == nil
		}
	}
	if drop["oneOf"] && o.Get("anyOf") == nil {
		o.Set("anyOf", o.Get("oneOf"))
	}
	return slices.DeleteFunc(o, func(member jsonc.Member) bool { return drop[member.Name] })
}

// tupleItems returns one schema for all the items of a tuple of draft 7, which 2020-12 forbids.
func tupleItems(tuple jsonc.Object) jsontext.Value {
	items, rest, most := decode[[]jsontext.Value](tuple.Get("items")), tuple.Get("additionalItems"), tuple.Get("maxItems")
	if rest.Kind() != 'f' && (most.Kind() != '0' || decode[float64](most) > float64(len(items))) {
		if rest.Kind() != '{' {
			rest = jsontext.Value("{}")
		}
		items = append(items, rest)
	}
	return encode(jsonc.Object{{Name: "anyOf", Value: encode(items)}})
}

// keyword returns the value that a keyword may keep, or nil.
func (m *mender) keyword(name string, v jsontext.Value, depth int) jsontext.Value {
	kind := v.Kind()
	keepIf := func(ok bool) jsontext.Value {
		if ok {
			return v
		}
		return nil
	}
	switch name {
	case "type":
		mended := mendType(v)
		if !bytes.Equal(mended, encode(v)) { // "date" and "uuid" both become "string"
			m.loosened++
		}
		return mended
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		var members jsonc.Object
		seen := map[string]bool{}
		for _, member := range decode[jsonc.Object](v) {
			if !seen[member.Name] {
				members, seen[member.Name] = append(members, jsonc.Member{Name: member.Name, Value: m.schema(member.Value, depth)}), true
			} else {
				m.loosened++
			}
		}
		v = encode(members)
		return keepIf(kind == '{')
	case "anyOf", "oneOf", "allOf", "prefixItems":
		list := decode[[]jsontext.Value](v)
		for i := range list {
			list[i] = m.schema(list[i], depth)
		}
		v = encode(list)
		return keepIf(len(list) > 0)
	case "items":
		return m.schema(v, depth)
	case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains", "not", "if", "then", "else":
		valid := kind == '{' && depth < maxDepth || kind == 't' || kind == 'f'
		v = m.schema(v, depth)
		return keepIf(valid)
	case "required":
		valid := kind == '[' && !slices.ContainsFunc(decode[[]jsontext.Value](v), func(name jsontext.Value) bool { return name.Kind() != '"' })
		v = encode(unique(decode[[]string](v)))
		return keepIf(valid)
	case "$ref":
		if m.looseRefs {
			m.loosened++
		}
		return keepIf(m.resolve(decode[string](v)) != nil)
	case "enum":
		return keepIf(len(decode[[]jsontext.Value](v)) > 0)
	case "examples":
		return keepIf(kind == '[')
	case "title", "description", "format", "pattern", "$schema", "$id", "$comment":
		return keepIf(kind == '"')
	case "uniqueItems", "readOnly", "writeOnly", "deprecated":
		return keepIf(kind == 't' || kind == 'f')
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return keepIf(kind == '0')
	case "multipleOf":
		return keepIf(decode[float64](v) > 0)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		return keepIf(kind == '0' && !strings.ContainsAny(string(v), "-."))
	}
	return v
}

// typeNames has, after each of JSON Schema's types, what programming languages call it.
var typeNames = []string{
	"string str text char uuid date datetime", "integer int int32 int64 long uint bigint", "number float float32 float64 double decimal numeric",
	"boolean bool", "array list tuple set", "object dict map hash", "null none nil",
}

func mendType(v jsontext.Value) jsontext.Value {
	names := decode[[]string](v)
	if v.Kind() == '"' {
		names = []string{decode[string](v)}
	}
	for i, name := range names {
		known := slices.IndexFunc(typeNames, func(list string) bool { return slices.Contains(strings.Fields(list), strings.ToLower(name)) })
		if known < 0 {
			return nil
		}
		names[i], _, _ = strings.Cut(typeNames[known], " ")
	}
	switch {
	case len(names) == 0:
		return nil
	case v.Kind() == '"':
		return encode(names[0])
	}
	return encode(unique(names))
}

func unique(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
