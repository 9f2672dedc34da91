package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"castellan/governance"
	"castellan/internal/board"
	"castellan/internal/gateway"
	"castellan/registry"
)

func examineSettings(_ context.Context, s session) []stage {
	ws := s.Workspace
	settings, err := ws.Settings()
	if err != nil {
		return []stage{{Name: "settings", Detail: err.Error(), Remedy: "Fix that line. Until then, every tool but release_zone is denied."}}
	}
	if _, err := os.Stat(ws.SettingsPath()); err != nil {
		return []stage{examined("settings", "no castellan.toml, so the defaults apply", nil)}
	}
	sources := []string{board.SourceMCP, board.SourceExternal, board.SourceAttach, board.SourceEpisode, board.SourceCLI, board.SourceHook, board.SourceCheck, board.SourceEdge}
	for i, r := range settings.Policy {
		if !mayNameATool(r) || !slices.ContainsFunc(sources, r.Source.Matches) {
			return []stage{{Name: "settings", Detail: fmt.Sprintf("policy rule %d matches no call, and so guards nothing", i+1),
				Remedy: "Check its tool against `castellan tools`, and its source against: " + strings.Join(sources, ", ") + "."}}
		}
	}
	return []stage{examined("settings", fmt.Sprintf("%s: %s, %s", ws.SettingsPath(),
		count(len(settings.Workers), "worker"), count(len(settings.Policy), "policy rule")), nil)}
}

// mayNameATool reports whether a rule is for one of Castellan's tools, or could be for another server's.
func mayNameATool(r governance.Rule) bool {
	if r.Names(registry.Prefix+"call_tool") || r.Names(registry.Prefix+"call_read_only") || slices.ContainsFunc(registry.LiveToolNames, r.Names) {
		return true
	}
	glob := strings.ToLower(string(r.Tool))
	switch start, _, _ := strings.Cut(glob, "*"); {
	case strings.HasPrefix(glob, registry.Prefix):
		return false
	case strings.HasPrefix(start, "mcp"): // other servers' tools all start with mcp__, which some editors spell otherwise
		return strings.HasPrefix(start, gateway.Prefix) || start == "mcp" || start == "mcp_"
	}
	return strings.ContainsAny(glob, "*?[{") || strings.Contains(glob, "mcp")
}
