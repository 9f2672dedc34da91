package registry

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/text"
	"castellan/trace"
)

// bounds are nil where a param has none.
type bounds struct{ min, above, max *float64 }

func boundsOf(tag reflect.StructTag) bounds {
	bound := func(key string) *float64 {
		if n, err := strconv.ParseFloat(tag.Get(key), 64); err == nil {
			return &n
		}
		return nil
	}
	return bounds{bound("min"), bound("above"), bound("max")}
}

func quote(v jsontext.Value) string { return text.Clip(trace.Mask(text.Clip(string(v), 1024)), 60) }

// read coerces a value by the type that dest points to, since models send
// numbers as strings, and one string for a list.
func (p param) read(c *Call, v jsontext.Value, dest any) (err error) {
	switch dest := dest.(type) {
	case *string:
		*dest, err = p.text(v)
	case *scalar:
		if *dest = scalar(v); v.Kind() != '0' {
			return p.read(c, v, (*string)(dest))
		}
	case *name:
		err = cleaned(v, (*string)(dest), field.CleanName)
	case *signal:
		err = cleaned(v, (*string)(dest), field.CleanSignal)
	case *zone:
		err = cleaned(v, (*string)(dest), c.zone)
	case *field.Scope:
		err = cleaned(v, dest, c.scope)
	case *float64:
		*dest, err = p.number(v, "a number")
	case *amount:
		c.request.Amount, err = p.number(v, "a number")
		*dest = amount(c.request.Amount)
	case *int64:
		*dest, err = p.integer(v)
	case *int:
		var n int64
		n, err = p.integer(v)
		*dest = int(n)
	case *bool:
		if *dest, err = strconv.ParseBool(strings.ToLower(bare(v))); err != nil {
			return fmt.Errorf("expected true or false, got %s", quote(v))
		}
	case **bool: // for an argument whose absence is not false
		*dest = new(bool)
		return p.read(c, v, *dest)
	case *[]string:
		*dest, err = list[string](c, p, v)
	case **string:
		*dest = new(string)
		return p.read(c, v, *dest)
	case **int:
		*dest = new(int)
		return p.read(c, v, *dest)
	case *[]scalar:
		*dest, err = list[scalar](c, p, v)
	case *[]taskArg:
		*dest, err = objects[taskArg](c, p, v)
	case *[]name:
		*dest, err = list[name](c, p, v)
	case *[]zone:
		*dest, err = list[zone](c, p, v)
	case *[]field.Scope:
		*dest, err = list[field.Scope](c, p, v)
	case *claimed:
		*dest, err = p.readClaimed(c, v)
	case *jsontext.Value:
		if *dest = unwrap(v, '{'); dest.Kind() != '{' {
			return fmt.Errorf("expected an object, got %s", quote(v))
		}
	default:
		panic(fmt.Sprintf("registry: an argument cannot be a %T", dest))
	}
	return err
}

func (p param) text(v jsontext.Value) (s string, err error) {
	if v.Kind() != '"' {
		return "", fmt.Errorf("expected a string, got %s", quote(v))
	}
	if err := json.Unmarshal(v, &s); err != nil {
		return "", errors.New("expected valid Unicode, got half of a character")
	}
	switch {
	case strings.ContainsRune(s, 0):
		return "", errors.New("expected text, got a zero byte")
	case p.max != nil && len(s) > int(*p.max):
		return "", fmt.Errorf("expected at most %.0f bytes, got %d", *p.max, len(s))
	case p.enum != nil:
		if s = strings.ToLower(strings.TrimSpace(s)); !slices.Contains(p.enum, s) {
			return "", fmt.Errorf("expected one of %s; got %s", strings.Join(p.enum, ", "), quote(v))
		}
	}
	return s, nil
}

func cleaned[T any](v jsontext.Value, dest *T, clean func(string) (T, error)) error {
	s, err := param{}.text(v)
	if err == nil {
		*dest, err = clean(s)
	}
	return err
}

func (c *Call) zone(spelt string) (string, error) {
	ws := c.Workspace
	zone, err := ws.Zone(spelt)
	if err != nil {
		return "", err
	}
	if strings.Contains(zone, "*") && ws.Kind(zone) == field.Missing {
		return "", fmt.Errorf("expected one zone, got the glob %q; a folder covers all that is in it", zone)
	}
	c.request.Zones = append(c.request.Zones, c.ScopeOf(zone))
	return zone, nil
}

func (c *Call) scope(spelt string) (field.Scope, error) {
	s, err := c.Workspace.Scope(spelt)
	c.request.Zones = append(c.request.Zones, s)
	return s, err
}

// bare returns a literal's text, whether or not it came in quotes.
func bare(v jsontext.Value) string {
	if v.Kind() == '"' {
		v, _ = jsontext.AppendUnquote(nil, v) // what is not Unicode is no literal either
	}
	return strings.TrimSpace(string(v))
}

func (p param) number(v jsontext.Value, kind string) (float64, error) {
	n, err := strconv.ParseFloat(bare(v), 64)
	if err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) &&
		(p.min == nil || n >= *p.min) && (p.above == nil || n > *p.above) && (p.max == nil || n <= *p.max) {
		return n, nil
	}
	var limits []string
	for i, bound := range []*float64{p.min, p.above, p.max} {
		if bound != nil {
			limits = append(limits, []string{" at least ", " above ", " at most "}[i]+strconv.FormatFloat(*bound, 'f', -1, 64))
		}
	}
	return 0, fmt.Errorf("expected %s%s, got %s", kind, strings.Join(limits, " and"), quote(v))
}

func (p param) integer(v jsontext.Value) (int64, error) {
	n, err := p.number(v, "a whole number")
	if err == nil && (n != math.Trunc(n) || math.Abs(n) > 1<<53) {
		err = fmt.Errorf("expected a whole number, got %s", quote(v))
	}
	return int64(n), err
}

// list reads an array, its JSON text, or one item, and drops repeats.
func list[T comparable](c *Call, p param, v jsontext.Value) ([]T, error) {
	items := []T{} // an empty list is not an absent one
	err := p.eachItem(v, func(v jsontext.Value) error {
		var item T
		err := param{}.read(c, v, &item)
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
		return err
	})
	return items, err
}

// objects is list for items that are structs of params.
func objects[T any](c *Call, p param, v jsontext.Value) (items []T, _ error) {
	params := paramsOf(reflect.TypeFor[T]())
	err := p.eachItem(v, func(v jsontext.Value) error {
		var item T
		if err := readObject(c, v, &item, params, func(key string, _ jsontext.Value) error { return unknownName("member", key, namesOf(params)) }); err != nil {
			return fmt.Errorf("item %d: %s", len(items)+1, strings.TrimPrefix(fault.As(err, fault.InvalidArguments).Message, "arguments: "))
		}
		items = append(items, item)
		return nil
	})
	return items, err
}

func (p param) eachItem(v jsontext.Value, each func(jsontext.Value) error) error {
	if v = unwrap(v, '['); v.Kind() != '[' {
		v = slices.Concat([]byte("["), v, []byte("]"))
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(v), jsontext.AllowInvalidUTF8(true))
	_, err := in.ReadToken()
	for n := 1; err == nil && in.PeekKind() != ']'; n++ {
		if p.max != nil && n > int(*p.max) {
			return fmt.Errorf("expected at most %.0f items", *p.max)
		}
		if v, err = in.ReadValue(); err == nil {
			err = each(v)
		}
	}
	return err
}
