package imports

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"

	"castellan/internal/gateway/config"
)

func readCodex(r *reader) {
	for i, path := range []string{filepath.Join(r.folder("CODEX_HOME", ".codex"), "config.toml"), filepath.Join(r.checkout, ".codex", "config.toml")} {
		var settings struct {
			Servers map[string]codexServer `toml:"mcp_servers"`
		}
		r.readTOML(&settings, path)
		for name, c := range settings.Servers {
			r.servers[name] = &Server{Name: name, File: path, Global: i == 0, Entry: c.entry()}
			if c.Approval == "prompt" || c.Approval == "writes" {
				r.restrictPair(path, name, "*", asks)
			}
			for tool, t := range c.Tools {
				if t.Approval == "prompt" || t.Approval == "writes" {
					r.restrictPair(path, name, tool, asks)
				}
			}
		}
	}
}

type codexServer struct {
	Command, URL, Cwd string
	Args              []config.Text
	Env               map[string]config.Text
	Enabled           *bool
	EnvVars           []string               `toml:"env_vars"`
	Headers           map[string]config.Text `toml:"http_headers"`
	EnvHeaders        map[string]string      `toml:"env_http_headers"`
	BearerVar         string                 `toml:"bearer_token_env_var"`
	EnabledTools      []string               `toml:"enabled_tools"`
	DisabledTools     []string               `toml:"disabled_tools"`
	Approval          string                 `toml:"default_tools_approval_mode"`
	Tools             map[string]struct {
		Approval string `toml:"approval_mode"`
	}
}

func (c codexServer) entry() config.Entry {
	e := config.Entry{
		Command: c.Command, Args: c.Args, Cwd: c.Cwd, URL: c.URL, Env: map[string]config.Text{}, Headers: map[string]config.Text{},
		IncludeTools: c.EnabledTools, ExcludeTools: c.DisabledTools, Disabled: c.Enabled != nil && !*c.Enabled,
	}
	maps.Copy(e.Env, c.Env)
	maps.Copy(e.Headers, c.Headers)
	rewrite(&e, func(value string) string { return strings.ReplaceAll(value, "${", "$${") }) // Codex expands nothing
	for _, name := range c.EnvVars {
		e.Env[name] = cmp.Or(e.Env[name], config.Text("${"+name+":-}"))
	}
	for header, name := range c.EnvHeaders {
		e.Headers[header] = config.Text("${" + name + ":-}")
	}
	if c.BearerVar != "" {
		e.Headers["Authorization"] = config.Text("Bearer ${" + c.BearerVar + "}")
	}
	return e
}
