package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"castellan/internal/gateway/config"
	"castellan/internal/text"
	"castellan/trace"
)

// maxValue is the most that Linux passes to a program in one variable.
const maxValue = 128 << 10

func (a *app) envCommand(bind binder) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "env [SERVER [NAME [VALUE]]]",
		Short: "Show a server's variables, set one, or with no value clear it",
		Long: `Show a server's variables, set one, or with no value clear it. They are kept in
your own mcp.json, never the project's. A VALUE of - is read from stdin, which
keeps it out of your shell's history.`,
		Example: "  gh auth token | castellan mcp env github GITHUB_TOKEN -",
		Args:    cobra.MaximumNArgs(3),
		RunE:    bind(a.serverEnv),
	}
	cmd.SetFlagErrorFunc(func(*cobra.Command, error) error { // the usual message would print the secret
		return errors.New("unknown flag; put -- before a value that starts with a dash")
	})
	return cmd
}

func (a *app) serverEnv(cmd *cobra.Command, s session, args []string) error {
	if len(args) < 2 {
		return a.showEnv(s, strings.Join(args, ""))
	}
	server, err := oneServer(s, args[0])
	if err != nil {
		return err
	}
	files := s.Gateway.Files()
	name, value, _ := strings.Cut(args[1], "=")
	if len(args) == 3 {
		name, value = args[1], args[2]
	}
	if value == "-" {
		data, err := io.ReadAll(io.LimitReader(text.Reader(cmd.InOrStdin()), maxValue+1))
		if len(data) > maxValue {
			return usage("stdin held more than %d KiB, which no variable can", maxValue>>10)
		}
		if value = strings.TrimRight(string(data), "\r\n"); err != nil || value == "" {
			return cmp.Or(err, usage("stdin held no value"))
		}
	}
	if value != "" {
		if err := files.SetEnv(server, name, value); err != nil {
			return err
		}
		return a.changed(files.UserFile(), "Set %s = %s on %s", name, trace.Masked, server.Name)
	}
	cleared, err := files.ClearEnv(server, name)
	if _, inEntry := server.Entry.Env[name]; err == nil && !cleared && inEntry {
		err = fmt.Errorf("%s is set by the entry at %s: edit it there", name, server.Place)
	}
	if err != nil {
		return err
	} else if !cleared {
		return fmt.Errorf("%s has no variable of that name", server.Name)
	}
	return a.changed(files.UserFile(), "Cleared %s on %s", name, server.Name)
}

func (a *app) showEnv(s session, name string) error {
	servers, _, err := s.Gateway.Status(name)
	if err != nil {
		return err
	}
	previews := map[string]map[string]string{}
	for _, server := range servers {
		previews[server.Name] = map[string]string{}
		for name, value := range server.Env {
			previews[server.Name][name] = config.Preview(string(value))
		}
	}
	if len(servers) == 0 && !a.json {
		return a.reportServers(s, nil, nil)
	}
	return a.report(previews, func() {
		for _, server := range servers {
			if a.say("[%s]", text.Line(server.Name)); len(server.Env) == 0 {
				a.say("  (no variables)")
			}
			for _, name := range slices.Sorted(maps.Keys(server.Env)) {
				a.say("  %s", text.Line(name+" = "+previews[server.Name][name]))
			}
		}
	})
}
