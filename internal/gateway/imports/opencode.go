package imports

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/gateway"
	"castellan/internal/gateway/config"
	"castellan/internal/jsonc"
)

func readOpencode(r *reader) {
	var files []*jsonc.File
	reference := regexp.MustCompile(`\{env:(\w+)\}`)
	for i, dir := range []string{filepath.Join(r.folder("XDG_CONFIG_HOME", ".config"), "opencode"), r.checkout} {
		for _, file := range []*jsonc.File{r.open(dir, "opencode.json"), r.open(dir, "opencode.jsonc")} {
			files = append(files, file)
			for name, o := range get[map[string]opencodeServer](r, file, "mcp") {
				if _, defined := r.servers[name]; !defined || o.Command != nil || o.URL != "" {
					s := &Server{Name: name, File: file.Path, Global: i == 0, Entry: config.Entry{URL: o.URL, Env: o.Environment, Headers: o.Headers}}
					if len(o.Command) > 0 {
						s.Entry.Command, s.Entry.Args = string(o.Command[0]), o.Command[1:]
					}
					rewrite(&s.Entry, func(value string) string {
						if strings.Contains(value, "{file:") {
							s.Refusal = "it reads a value from a file"
						}
						return reference.ReplaceAllString(value, "$${$1:-}")
					})
					r.servers[name] = s
				}
				r.servers[name].Entry.Disabled = o.Enabled != nil && !*o.Enabled
			}
		}
	}
	prefix := func(server string) string { return gateway.Plain(server) + "_" }
	for _, file := range files {
		for pattern, enabled := range get[map[string]bool](r, file, "tools") {
			if !enabled {
				r.restrict(file.Path, pattern, prefix, "")
			}
		}
		rules := map[string]jsontext.Value{"*": get[jsontext.Value](r, file, "permission")}
		if rules["*"].Kind() == '{' {
			rules = get[map[string]jsontext.Value](r, file, "permission")
		}
		for pattern, action := range rules {
			if obstacle, restricts := map[string]string{`"deny"`: "", `"ask"`: asks}[string(action)]; restricts {
				r.restrict(file.Path, pattern, prefix, obstacle)
			} else if action.Kind() == '{' {
				r.restrict(file.Path, pattern, prefix, condition)
			}
		}
	}
}

type opencodeServer struct {
	Command     []config.Text          `json:"command"`
	Environment map[string]config.Text `json:"environment"`
	URL         string                 `json:"url"`
	Headers     map[string]config.Text `json:"headers"`
	Enabled     *bool                  `json:"enabled"`
}
