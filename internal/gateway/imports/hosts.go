package imports

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"castellan/internal/jsonc"
)

func readClaude(r *reader) {
	state, dir := r.open(r.folder("CLAUDE_CONFIG_DIR"), ".claude.json"), r.folder("CLAUDE_CONFIG_DIR", ".claude")
	r.entries(state, true, "mcpServers")
	r.entries(r.open(r.checkout, ".mcp.json"), false, "mcpServers")
	r.entries(state, false, "projects", r.checkout, "mcpServers")
	r.disable(get[[]string](r, state, "projects", r.checkout, "disabledMcpServers")...)
	r.disable(get[[]string](r, state, "projects", r.checkout, "disabledMcpjsonServers")...)

	managed := cmp.Or(map[string]string{
		"darwin": "/Library/Application Support/ClaudeCode", "windows": `C:\Program Files\ClaudeCode`,
	}[runtime.GOOS], "/etc/claude-code")
	prefix := func(server string) string { return "mcp__" + server + "__" }
	for _, settings := range []*jsonc.File{
		r.open(managed, "managed-settings.json"), r.open(dir, "settings.json"),
		r.open(r.checkout, ".claude", "settings.json"), r.open(r.checkout, ".claude", "settings.local.json"),
	} {
		r.disable(get[[]string](r, settings, "disabledMcpjsonServers")...)
		for list, obstacle := range map[string]string{"deny": "", "ask": asks} {
			for _, rule := range get[[]string](r, settings, "permissions", list) {
				pattern, _, conditional := strings.Cut(rule, "(")
				obstacle := obstacle
				if conditional {
					obstacle = condition
				}
				if server, ok := strings.CutPrefix(pattern, "mcp__"); ok && !strings.Contains(server, "__") && !strings.HasSuffix(server, "*") {
					pattern += "__*"
				}
				r.restrict(settings.Path, pattern, prefix, obstacle)
			}
		}
		if settings.Has("allowedMcpServers") || settings.Has("deniedMcpServers", "0") {
			r.restrict(settings.Path, "*", prefix, "limits which servers may run")
		}
	}
}

func readCursor(r *reader) {
	r.entries(r.open(r.home, ".cursor", "mcp.json"), true, "mcpServers")
	r.entries(r.open(r.checkout, ".cursor", "mcp.json"), false, "mcpServers")
	for _, settings := range []*jsonc.File{r.open(r.folder("CURSOR_CONFIG_DIR", ".cursor"), "cli-config.json"), r.open(r.checkout, ".cursor", "cli.json")} {
		for _, rule := range get[[]string](r, settings, "permissions", "deny") {
			if inner, ok := strings.CutPrefix(rule, "Mcp("); ok {
				server, tool, _ := strings.Cut(strings.TrimSuffix(inner, ")"), ":")
				r.restrictPair(settings.Path, strings.TrimSpace(server), strings.TrimSpace(tool), "")
			}
		}
	}
}

func readVSCode(r *reader) {
	if dir, err := os.UserConfigDir(); err == nil {
		r.entries(r.open(dir, "Code", "User", "mcp.json"), true, "servers")
	}
	r.entries(r.open(r.checkout, ".vscode", "mcp.json"), false, "servers")
}
