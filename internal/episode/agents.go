package episode

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"castellan/internal/host"
	"castellan/internal/settings"
)

// program returns the path of this one.
func program() string {
	self, _ := os.Executable()
	return cmp.Or(self, "castellan")
}

func (e *Engine) job(agent, dir string) host.Job {
	// Flags, and not the environment, which Codex scrubs.
	return host.Job{Server: []string{program(), "mcp", "--attach", e.ID, "--agent", agent, "--root", dir},
		Check: e.workersCheck(), GoalID: e.ID, Agent: agent, Dir: dir}
}

// AgentNames returns what --with takes.
func AgentNames(settings *settings.Settings) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(host.CLINames(), slices.Collect(maps.Keys(settings.Agents))))))
}

// agentCLI returns an agent that is installed, and says once what it is granted.
func (e *Engine) agentCLI(name string) (*host.CLI, error) {
	known, _ := host.Lookup(name) // an unknown host has no CLI
	cli := known.CLI
	if custom, ok := e.outlook.Settings.Agents[name]; ok {
		cli = host.CustomCLI(custom.Command, custom.Env, custom.Grant)
	} else if cli == nil {
		return nil, fmt.Errorf("no agent is named %q: expected one of %s, or [agents.%[1]s] in castellan.toml",
			name, strings.Join(AgentNames(e.outlook.Settings), ", "))
	}
	if err := e.afford(name, cli); err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(cli.Program); err != nil && !strings.ContainsAny(cli.Program, `/\`) {
		return nil, fmt.Errorf("%s is not on PATH: %s", cli.Program, cli.Install)
	}
	grant := cli.Grant
	if check := e.workersCheck(); check != "" {
		grant += "; the check, `" + check + "`, and its narrower forms"
	}
	e.noteOnce("grant", "%s is granted: %s", name, grant)
	return cli, nil
}
