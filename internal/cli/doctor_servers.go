package cli

import (
	"context"
	"fmt"
	"strings"

	"castellan/internal/gateway"
	"castellan/internal/gateway/config"
)

func examineServers(ctx context.Context, s session) (stages []stage) {
	reports, _ := s.Gateway.Inspect(ctx, "", gateway.Connect) // only a name can be wrong
	_, problems, _ := s.Gateway.Status("")
	for _, err := range problems {
		stages = append(stages, stage{Name: "servers", Detail: err.Error(), Remedy: "Fix that line."})
	}
	for _, server := range s.Gateway.Waiting("") {
		stages = append(stages, examined("servers", server.Name+": "+server.Reason, nil))
	}
	var working []string
	for _, r := range reports {
		switch {
		case r.Err == nil:
			working = append(working, fmt.Sprintf("%s (%s)", r.Name, count(len(r.Tools), "tool")))
			for _, caveat := range append(caveats(r.Name, r.Held, r.Unmatched), r.Unlisted...) {
				stages = append(stages, examined("servers", r.Name+": "+caveat, nil))
			}
		case r.State == config.Ready:
			stages = append(stages, stage{Name: "servers", Detail: r.Name + ": " + r.Err.Error(), Remedy: fmt.Sprintf("Try it by hand: %s. Its entry is at %s.", r.Command(), r.Place)})
		case r.State.MeantToServe():
			stages = append(stages, stage{Name: "servers", Detail: r.Name + ": " + r.Reason})
		}
	}
	if len(working) > 0 {
		return append(stages, examined("servers", strings.Join(working, ", "), nil))
	} else if len(stages) == 0 {
		return []stage{examined("servers", "no other MCP server is in use", nil)}
	}
	return stages
}
