package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"castellan/internal/gateway"
	"castellan/internal/gateway/config"
	"castellan/internal/text"
)

// serverCommands are both `castellan mcp VERB` and the console's `/mcp VERB`.
func (a *app) serverCommands(bind binder) []*cobra.Command {
	inspect := func(depth gateway.Depth) runE {
		return bind(func(cmd *cobra.Command, s session, args []string) error {
			return a.inspectServers(cmd.Context(), s, strings.Join(args, ""), depth)
		})
	}
	commands := []*cobra.Command{
		{Use: "status [SERVER]", Short: "Show the other MCP servers, without starting them", Args: cobra.MaximumNArgs(1), RunE: bind(a.serverStatus)},
		{Use: "list [SERVER]", Short: "Connect to the servers, and list their tools", Args: cobra.MaximumNArgs(1), RunE: inspect(gateway.Connect)},
		{Use: "reload [SERVER]", Short: "Drop the cached tools, and discover them again", Args: cobra.MaximumNArgs(1), RunE: inspect(gateway.Restart)},
		a.reviewCommand(bind),
		a.envCommand(bind),
		{Use: "trust [SERVER]", Short: "Let the project's servers start, as they are now written", Args: cobra.MaximumNArgs(1), RunE: bind(a.trustServers)},
		{Use: "login SERVER", Short: "Sign in to a server, in your browser", Args: cobra.ExactArgs(1), RunE: bind(a.login)},
		{Use: "logout SERVER", Short: "Forget a server's token", Args: cobra.ExactArgs(1), RunE: bind(a.logout)},
		{Use: "remove SERVER", Short: "Remove a server", Args: cobra.ExactArgs(1), RunE: bind(a.removeServer)},
	}
	for _, c := range commands {
		c.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			_ = bind(func(_ *cobra.Command, s session, _ []string) error { // with no session there are no names
				servers, _, err := s.Gateway.Status("")
				for i := 0; len(args) == 0 && i < len(servers); i++ {
					names = append(names, text.Line(servers[i].Name))
				}
				return err
			})(cmd, args)
			return names, cobra.ShellCompDirectiveNoFileComp
		}
	}
	return append(commands, a.addCommand(bind), a.importCommand(bind))
}

// A serverReport is a server as --json gives it.
type serverReport struct {
	Name      string       `json:"name"`
	Scope     config.Scope `json:"scope"`
	State     config.State `json:"state"`
	Command   string       `json:"command"`
	Place     string       `json:"place"`
	Problem   string       `json:"problem,omitzero"`
	Tools     []serverTool `json:"tools,omitzero"`
	Held      []string     `json:"held,omitempty"`
	Unmatched []string     `json:"unmatched,omitempty"`
	Unlisted  []string     `json:"unlisted,omitempty"`
}

type serverTool struct {
	Name        string `json:"name"`
	Upstream    string `json:"upstream_name"`
	Description string `json:"description"`
}

func reportOf(s config.Server) serverReport {
	return serverReport{Name: s.Name, Scope: s.Scope, State: s.State, Command: s.Command(), Place: s.Place, Problem: s.Reason}
}

// reportServers adds to a report the files that could not be read, and how to begin if there is nothing.
func (a *app) reportServers(s session, servers []serverReport, show func()) error {
	var problems []string
	_, broken, _ := s.Gateway.Status("")
	for _, err := range broken {
		problems = append(problems, err.Error())
	}
	return a.report(struct {
		Servers  []serverReport `json:"servers"`
		Problems []string       `json:"problems"`
	}{servers, problems}, func() {
		if len(servers) > 0 {
			show()
		} else if len(problems) == 0 {
			a.say("No MCP servers are configured. Add one with `castellan mcp add NAME COMMAND [ARGS...]`,\nor copy an editor's with `castellan mcp import HOST`.")
		}
		for _, problem := range problems {
			a.say("✗ %s", problem)
		}
	})
}

func (a *app) serverStatus(_ *cobra.Command, s session, args []string) error {
	servers, _, err := s.Gateway.Status(strings.Join(args, ""))
	if err != nil {
		return err
	}
	servers = append(servers, s.Gateway.Waiting(strings.Join(args, ""))...)
	var reports []serverReport
	var rows [][]string
	for _, server := range servers {
		reports = append(reports, reportOf(server))
		rows = append(rows, []string{server.Name, string(server.Scope), string(server.State), server.Command()})
	}
	return a.reportServers(s, reports, func() {
		a.table("SERVER SCOPE STATE COMMAND", rows)
		for _, server := range servers {
			if server.State.MeantToServe() && server.Reason != "" {
				a.say("✗ %s", text.Line(server.Name+": "+server.Reason))
			}
		}
	})
}

func (a *app) inspectServers(ctx context.Context, s session, name string, depth gateway.Depth) error {
	found, err := s.Gateway.Inspect(ctx, name, depth)
	if err != nil {
		return err
	}
	var reports []serverReport
	_, broken, _ := s.Gateway.Status("")
	failed := name == "" && len(broken) > 0
	for _, f := range found {
		// Waiting for trust is the normal state of a fresh clone, and a failure only for one who asks for that server.
		failed = failed || f.Err != nil && (name != "" || f.State.MeantToServe() && f.State != config.Untrusted)
		report := reportOf(f.Server)
		report.Held, report.Unmatched, report.Unlisted = f.Held, f.Unmatched, f.Unlisted
		if report.Tools = []serverTool{}; f.Err != nil {
			report.Problem = f.Err.Error()
		}
		for _, t := range f.Tools {
			report.Tools = append(report.Tools, serverTool{t.Name, t.Upstream, t.Description})
		}
		reports = append(reports, report)
	}
	err = a.reportServers(s, reports, func() {
		for _, r := range reports {
			name, problem := text.Line(r.Name), indented(r.Problem)
			switch {
			case depth == gateway.Restart && problem == "":
				a.say("✓ Reloaded %s: %s", name, count(len(r.Tools), "tool"))
			case depth == gateway.Restart:
				a.say("✗ %s: %s", name, problem)
			case problem != "":
				a.say("[%s]\n  ✗ %s", name, problem)
			default:
				a.say("[%s]", name)
				for _, t := range r.Tools {
					a.say("  %s: %s", t.Name, text.Clip(strings.Join(strings.Fields(t.Description), " "), 160))
				}
			}
			for _, caveat := range append(caveats(r.Name, r.Held, r.Unmatched), r.Unlisted...) {
				a.say("  ! %s", text.Line(caveat))
			}
		}
	})
	if err == nil && failed {
		return exitStatus(1)
	}
	return err
}

// caveats says what a person should know of a server that works.
func caveats(server string, held, unmatched []string) (lines []string) {
	if len(held) > 0 {
		lines = append(lines, fmt.Sprintf("held back as new or changed: %s; see: %s", text.Clip(strings.Join(held, ", "), 400), gateway.ReviewCommand(server)))
	}
	if len(unmatched) > 0 {
		lines = append(lines, "in includeTools or excludeTools, but no tool of this server's: "+strings.Join(unmatched, ", "))
	}
	return lines
}

func (a *app) showUnavailable(why map[string]string) {
	for _, server := range slices.Sorted(maps.Keys(why)) {
		a.say("✗ %s", text.Line(server+": "+why[server]))
	}
}
