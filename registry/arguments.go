package registry

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/text"
)

// Types of argument that are cleaned on the way in. Zones, and the field.Scope
// of a filter or a claim, are also what policy's zone rules see.
type (
	zone   string  // one zone: never a glob
	name   string  // of an agent, a worker, a note or a tag
	signal string  // a name too, in which the letter case of Castellan's own does not count
	amount float64 // what policy's max_amount sees
	scalar string  // a string, or a number's text
)

// A param is one field of a tool's argument struct. Its tags are:
//
//	json        the name; omitzero makes it optional
//	jsonschema  the description, which must state limits and defaults, since some hosts drop the rest
//	default     the value when absent, as JSON
//	enum        the allowed strings, separated by commas
//	min, above  the least that a number may be, or what it must exceed
//	max         the most that a number may be, a string's bytes, or a list's items
type param struct {
	name     string
	required bool
	fallback jsontext.Value
	enum     []string
	bounds
}

func paramsOf(args reflect.Type) []param {
	params := make([]param, args.NumField())
	for i := range params {
		tag := args.Field(i).Tag
		name, options, _ := strings.Cut(tag.Get("json"), ",")
		params[i] = param{name: name, required: options == "", bounds: boundsOf(tag)}
		if fallback, ok := tag.Lookup("default"); ok {
			params[i].fallback = jsontext.Value(fallback)
		}
		if enum, ok := tag.Lookup("enum"); ok {
			params[i].enum = strings.Split(enum, ",")
		}
	}
	return params
}

// validate reads a call's arguments into c.
func (t *tool) validate(c *Call, raw jsontext.Value) error {
	c.args = reflect.New(t.in).Interface()
	return readObject(c, raw, c.args, t.params(), func(key string, value jsontext.Value) error {
		switch {
		case key == "agent" && !absent(value): // any call may say who makes it, for policy and the trace
			agent := name(c.Agent)
			if err := (param{}).read(c, value, &agent); err != nil {
				return fault.Invalid("agent: %v", err)
			}
			c.Agent = string(agent)
		case key != "agent" && key != "wait_for_previous": // Gemini adds that one to every call
			return t.misspelt(key)
		}
		return nil
	})
}

// readObject reads an object into the struct that dest points to. It passes the members that the struct lacks to other.
func readObject(c *Call, raw jsontext.Value, dest any, params []param, other func(key string, value jsontext.Value) error) error {
	given := make([]jsontext.Value, len(params))
	var refused error // the first; the rest are still read, as one may say who calls
	err := members(raw, func(key string, value jsontext.Value) error {
		if i := slices.IndexFunc(params, func(p param) bool { return p.name == key }); i >= 0 {
			given[i] = value
		} else {
			refused = cmp.Or(refused, other(key, value))
		}
		return nil
	})
	if err != nil || refused != nil {
		return cmp.Or(err, refused)
	}
	args := reflect.ValueOf(dest).Elem()
	for i, p := range params {
		value := given[i]
		// A text that is a pointer can be set to nothing.
		if _, clearable := reflect.TypeAssert[*string](args.Field(i)); absent(value) && (!clearable || value.Kind() != '"') {
			if value = p.fallback; p.required {
				return fault.Invalid("%s: required; expected %s", p.name, args.Type().Field(i).Tag.Get("jsonschema"))
			}
		}
		if value != nil {
			if err := p.read(c, value, args.Field(i).Addr().Interface()); err != nil {
				return fault.Invalid("%s: %v", p.name, err)
			}
		}
	}
	if whole, ok := dest.(interface{ check() error }); ok {
		return whole.check()
	}
	return nil
}

// absent is true also of the null and the empty string that models send for what they mean to leave out.
func absent(v jsontext.Value) bool { return len(v) == 0 || v.Kind() == 'n' || string(v) == `""` }

// members passes each member of an object to each. The values are parts of raw.
func members(raw jsontext.Value, each func(key string, value jsontext.Value) error) error {
	if absent(raw) {
		return nil
	}
	raw = unwrap(raw, '{')
	if raw.Kind() != '{' {
		return fault.Invalid("arguments: expected an object, got %s", quote(raw))
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowInvalidUTF8(true))
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != '}' {
		var token jsontext.Token
		if token, err = in.ReadToken(); err != nil {
			break
		}
		key := token.String()
		var value jsontext.Value
		if value, err = in.ReadValue(); err == nil {
			end := int(in.InputOffset())
			if err := each(key, raw[end-len(value):end]); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return fault.Invalid("arguments: %s", text.Clip(strings.TrimPrefix(err.Error(), "jsontext: "), 200))
	}
	return nil
}

// unwrap returns the JSON of this kind that a string holds, or else v. Some hosts send objects and lists that way.
func unwrap(v jsontext.Value, kind jsontext.Kind) jsontext.Value {
	var s string
	if v.Kind() == '"' && json.Unmarshal(v, &s) == nil {
		if inner := jsontext.Value(strings.TrimSpace(s)); inner.Kind() == kind && inner.IsValid() {
			return inner
		}
	}
	return v
}

func (t *tool) misspelt(key string) error {
	names := namesOf(t.params())
	if t.Acts {
		names = append(names, "agent")
	}
	if len(names) == 0 {
		return fault.Invalid("unknown argument %q: %s takes none", text.Clip(key, field.MaxName), t.Name)
	}
	return unknownName("argument", key, names).WithHint("%s takes: %s.", t.Name, strings.Join(names, ", "))
}

// synonyms are the names that callers use for one another, the likeliest first.
var synonyms = [][]string{
	{"text", "body", "note", "reason", "content", "message", "description", "comment", "value"},
	{"zone", "zones", "paths", "files", "path", "file", "folder", "dir"},
	{"key", "id", "name"},
	{"query", "search", "q"},
	{"after", "dependencies", "depends_on", "blocked_by"},
}

// unknownName suggests a known name that means the same or is spelt much the same. Failing that, it lists them.
func unknownName(kind, key string, known []string) *Error {
	key = text.Clip(key, field.MaxName)
	var meant []string
	for _, group := range synonyms {
		if slices.Contains(group, strings.ToLower(key)) {
			meant = slices.DeleteFunc(slices.Clone(group), func(name string) bool { return !slices.Contains(known, name) })
		}
	}
	if nearest := text.Nearest(key, known, 1)[0]; text.Near(key, nearest) {
		meant = slices.Insert(meant, 0, nearest)
	}
	if len(meant) == 0 {
		return fault.Invalid("unknown %s %q; expected one of %s", kind, key, strings.Join(known, ", "))
	}
	return fault.Invalid("unknown %s %q; did you mean %q?", kind, key, meant[0])
}

func namesOf(params []param) (names []string) {
	for _, p := range params {
		names = append(names, p.name)
	}
	return names
}
