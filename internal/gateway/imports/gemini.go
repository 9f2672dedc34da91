package imports

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"castellan/internal/jsonc"
)

func readGemini(r *reader) {
	dir := filepath.Join(r.folder("GEMINI_CLI_HOME"), ".gemini")
	files := []*jsonc.File{r.open(dir, "settings.json"), r.open(r.checkout, ".gemini", "settings.json")}
	bare := regexp.MustCompile(`\$([A-Za-z_]\w*)`)
	for i, settings := range files {
		for _, s := range r.entries(settings, i == 0, "mcpServers") {
			rewrite(&s.Entry, func(value string) string { return bare.ReplaceAllString(value, "$${$1}") })
		}
	}
	prefix := func(server string) string { return "mcp_" + server + "_" }
	enablement := r.open(dir, "mcp-server-enablement.json")
	for _, settings := range files {
		r.disable(get[[]string](r, settings, "mcp", "excluded")...)
		allowed := get[[]string](r, settings, "mcp", "allowed")
		for name := range r.servers {
			enabled := get[*bool](r, enablement, strings.ToLower(name), "enabled")
			if len(allowed) > 0 && !slices.Contains(allowed, name) || enabled != nil && !*enabled {
				r.disable(name)
			}
		}
		for _, tool := range get[[]string](r, settings, "tools", "exclude") {
			if strings.HasPrefix(tool, "mcp_") {
				r.restrict(settings.Path, tool, prefix, "")
			} else if !strings.Contains(tool, "(") { // which limits a shell command
				r.restrictPair(settings.Path, "*", tool, "")
			}
		}
	}
	policies, _ := os.ReadDir(filepath.Join(dir, "policies")) // there may be none
	for _, policy := range policies {
		if filepath.Ext(policy.Name()) == ".toml" {
			r.geminiPolicy(filepath.Join(dir, "policies", policy.Name()), prefix)
		}
	}
}

func (r *reader) geminiPolicy(path string, prefix func(string) string) {
	var policy struct {
		Rule []struct {
			Decision, McpName, ArgsPattern, Subagent string
			ToolName                                 any // one name, or a list
			ToolAnnotations, Modes, Interactive      any
			CommandPrefix, CommandRegex              any
		}
	}
	r.readTOML(&policy, path)
	for _, rule := range policy.Rule {
		var obstacle string
		switch {
		case rule.Decision == "allow", rule.CommandPrefix != nil, rule.CommandRegex != nil:
			continue
		case rule.Decision != "deny":
			obstacle = asks
		case rule.ArgsPattern != "" || rule.Subagent != "" || rule.ToolAnnotations != nil || rule.Modes != nil || rule.Interactive != nil:
			obstacle = condition
		}
		tools, many := rule.ToolName.([]any)
		if !many {
			tools = []any{rule.ToolName}
		}
		for _, tool := range tools {
			if name, _ := tool.(string); rule.McpName != "" {
				r.restrictPair(path, rule.McpName, name, obstacle)
			} else {
				r.restrict(path, cmp.Or(name, "*"), prefix, obstacle)
			}
		}
	}
}
