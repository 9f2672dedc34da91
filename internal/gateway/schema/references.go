package schema

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/jsonc"
)

// references finds the parts of one schema. It reads each part once, however many references lead through it.
type references struct {
	root    jsontext.Value
	parts   map[string]map[string]jsontext.Value // the members or items at each pointer
	anchors map[string]bool
}

// resolve returns what a reference points to within the schema, or nil. No API fetches another.
func (r *references) resolve(ref string) jsontext.Value {
	fragment, local := strings.CutPrefix(ref, "#")
	fragment, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return nil
	}
	if fragment != "" && fragment[0] != '/' { // an anchor, which stands for a schema that is somewhere here
		if r.hasAnchor(fragment) {
			return jsontext.Value("{}")
		}
		return nil
	}
	if r.parts == nil {
		r.parts = map[string]map[string]jsontext.Value{}
	}
	v, at := r.root, jsontext.Pointer("")
	for token := range jsontext.Pointer(fragment).Tokens() {
		if r.parts[string(at)] == nil {
			r.parts[string(at)] = partsOf(v)
		}
		if v, at = r.parts[string(at)][token], at.AppendToken(token); v == nil {
			break
		}
	}
	return v
}

func partsOf(v jsontext.Value) map[string]jsontext.Value {
	parts := map[string]jsontext.Value{}
	for i, item := range decode[[]jsontext.Value](v) {
		parts[strconv.Itoa(i)] = item
	}
	for _, member := range decode[jsonc.Object](v) {
		if parts[member.Name] == nil {
			parts[member.Name] = member.Value
		}
	}
	return parts
}

func (r *references) hasAnchor(name string) bool {
	if r.anchors == nil {
		r.anchors = map[string]bool{}
		for _, match := range regexp.MustCompile(`"\$anchor":"([^"]*)"`).FindAllSubmatch(r.root, -1) {
			r.anchors[string(match[1])] = true
		}
	}
	return r.anchors[name]
}
