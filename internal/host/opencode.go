package host

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/gateway"
	"castellan/internal/gateway/config"
	"castellan/internal/gateway/imports"
	"castellan/internal/jsonc"
)

//go:embed opencode.js
var opencodePlugin string

const opencodeSchema = "https://opencode.ai/config.json"

func opencode() Host {
	hooks := pluginFile(".opencode/plugins/castellan.js", opencodePlugin)
	hooks.Added = true
	return Host{
		Name:     "opencode",
		Approval: "restart opencode",
		Signs:    []string{"opencode.json", "opencode.jsonc", ".opencode", ".config/opencode"},
		Programs: []string{"opencode"},
		Server: ServerFile{
			Paths: []string{"opencode.json", "opencode.jsonc"}, Table: "mcp", Schema: opencodeSchema,
			Entry: ServerEntry{Type: "local", Command: Command{Program, "mcp"}},
		},
		Hooks:  hooks,
		Shared: true,
		read:   func(p payload) Event { return readPlugin(p, "write|edit|multiedit|patch|apply_patch", "bash") },
		reply:  pluginReply,
		Import: importOpencode,
		CLI: &CLI{
			Program:   "opencode",
			Install:   "npm install -g opencode-ai",
			Login:     "run `opencode auth login`",
			Grant:     editsAndTools,
			Launch:    launchOpencode,
			Stamps:    opencodeStamps,
			Stream:    opencodeStream(),
			LoggedOut: []string{"API key is missing"},
			Refused:   []string{"specified a rule which prevents you", "auto-rejecting"},
		},
	}
}

func launchOpencode(job Job) (Launch, error) {
	l, err := newLaunch(job)
	if err != nil {
		return l, err
	}
	var plugins []string
	hooks := opencode().Hooks
	if _, missing := os.Stat(filepath.Join(job.Dir, hooks.Path)); missing != nil { // it would run both
		file := filepath.Join(l.Scratch, "castellan.js")
		plugins, err = []string{file}, os.WriteFile(file, []byte(hooks.Plugin), 0o600)
	}
	commands, edits := []string{`"*":"deny"`}, `{"*":"allow",".git/*":"deny"}`
	for _, pattern := range job.patterns() {
		commands = append(commands, quoted(pattern)+`:"allow"`)
	}
	if job.ReadOnly {
		edits = `"deny"`
	}
	// Its default allows everything. The last rule that matches wins, so the order here matters.
	config := fmt.Sprintf(`{"mcp":{"castellan":{"type":"local","command":%s}},"plugin":%s,"permission":{"*":"deny","read":"allow","glob":"allow","grep":"allow",`+
		`"castellan_*":"allow","edit":%s,"bash":{%s}}}`, quoted(job.Server), quoted(plugins), edits, strings.Join(commands, ","))
	l.Argv, l.Env = append([]string{"opencode", "run"}, opencodeStreamFlags(job)...), append(l.Env, "OPENCODE_CONFIG_CONTENT="+config)
	return l, err
}

func importOpencode(r *imports.Reader) {
	var files []*jsonc.File
	reference := regexp.MustCompile(`\{env:(\w+)\}`)
	for i, dir := range []string{filepath.Join(r.Folder("XDG_CONFIG_HOME", ".config"), "opencode"), r.Checkout} {
		for _, file := range []*jsonc.File{r.JSON(dir, "opencode.json"), r.JSON(dir, "opencode.jsonc")} {
			files = append(files, file)
			for name, o := range imports.Get[map[string]opencodeServer](r, file, "mcp") {
				if _, defined := r.Servers[name]; !defined || o.Command != nil || o.URL != "" {
					s := &imports.Server{Name: name, File: file.Path, Global: i == 0, Entry: config.Entry{URL: o.URL, Env: o.Environment, Headers: o.Headers}}
					limit := imports.Milliseconds(o.Timeout)
					s.Entry.Cwd, s.Entry.StartupTimeout, s.Entry.Timeout = o.Cwd, limit, limit
					s.LoseOthers("", file.Keys("mcp", name), "type command cwd environment url headers oauth enabled timeout")
					r.OAuth(s, file, "mcp", name, "oauth")
					if len(o.Command) > 0 {
						s.Entry.Command, s.Entry.Args = string(o.Command[0]), o.Command[1:]
					}
					imports.Rewrite(&s.Entry, func(value string) string {
						if strings.Contains(value, "{file:") {
							s.Refusal = "it reads a value from a file"
						}
						return reference.ReplaceAllString(value, "$${$1:-}")
					})
					r.Add(s)
				} else {
					r.Servers[name].LoseOthers("", file.Keys("mcp", name), "enabled")
				}
				r.Servers[name].Entry.Disabled = o.Enabled != nil && !*o.Enabled
			}
		}
	}
	prefix := func(server string) string { return gateway.Plain(server) + "_" }
	for _, file := range files {
		for pattern, enabled := range imports.Get[map[string]bool](r, file, "tools") {
			if !enabled {
				r.Restrict(file.Path, pattern, prefix, "")
			}
		}
		rules := map[string]jsontext.Value{"*": imports.Get[jsontext.Value](r, file, "permission")}
		if rules["*"].Kind() == '{' {
			rules = imports.Get[map[string]jsontext.Value](r, file, "permission")
		}
		for pattern, action := range rules {
			if obstacle, restricts := map[string]string{`"deny"`: "", `"ask"`: imports.Asks}[string(action)]; restricts {
				r.Restrict(file.Path, pattern, prefix, obstacle)
			} else if action.Kind() == '{' {
				r.Restrict(file.Path, pattern, prefix, imports.Conditional)
			}
		}
	}
}

type opencodeServer struct {
	Command     []config.Text          `json:"command"`
	Environment map[string]config.Text `json:"environment"`
	URL         string                 `json:"url"`
	Headers     map[string]config.Text `json:"headers"`
	Cwd         string                 `json:"cwd"`
	Timeout     config.Text            `json:"timeout"`
	Enabled     *bool                  `json:"enabled"`
}
