package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"castellan/governance"
	"castellan/internal/gateway/config"
	"castellan/internal/gateway/imports"
	"castellan/internal/git"
	"castellan/internal/host"
	"castellan/internal/settings"
	"castellan/internal/text"
)

func (a *app) importCommand(bind binder) *cobra.Command {
	names := slices.Sorted(slices.Values(host.Names(slices.DeleteFunc(host.All(), func(h host.Host) bool { return h.Import == nil }))))
	return &cobra.Command{
		Use:   "import HOST",
		Short: "Copy an editor's servers in, with its rules as policy",
		Long: "Copy an editor's servers in, with its rules as policy. The editor's own files\nare not changed. HOST is one of: " +
			strings.Join(names, ", ") + ".",
		Example:   "  castellan mcp import cursor",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE:      bind(a.importServers),
	}
}

// An imported is what became of one of an editor's servers.
type imported struct {
	Name    string         `json:"name"`
	Outcome string         `json:"outcome"` // imported, skipped or refused
	Detail  string         `json:"detail"`
	File    string         `json:"file,omitzero"`
	Denied  []string       `json:"denied,omitempty"`
	Asked   []string       `json:"asked,omitempty"`
	Lost    []imports.Loss `json:"left_behind,omitempty"`

	signsIn bool
}

// whole reports whether the editor's entry has nothing left that matters.
func (o imported) whole() bool {
	return o.Outcome == "imported" && !slices.ContainsFunc(o.Lost, func(l imports.Loss) bool { return !l.Harmless })
}

func (a *app) importServers(cmd *cobra.Command, s session, args []string) error {
	from, err := host.Lookup(args[0])
	if err != nil {
		return err
	}
	if from.Import == nil {
		return usage("cannot import from %s: expected one of %s", from.Name, strings.Join(cmd.ValidArgs, ", "))
	}
	ws := s.Workspace
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	if ws == nil {
		return usage("run this in a project, whose castellan.toml takes the editor's rules, or pass --root")
	}
	servers, err := imports.Read(from.Import, home, ws.Checkout)
	if err != nil {
		return err
	}
	var outcomes []imported
	var whole []string
	failed := false
	for _, server := range servers {
		o := importServer(cmd.Context(), s, from.Name, server)
		if outcomes = append(outcomes, o); o.whole() {
			whole = append(whole, o.Name)
		}
		failed = failed || !o.whole() && o.Outcome != "skipped"
	}
	err = a.report(struct {
		Servers []imported `json:"servers"`
	}{outcomes}, func() {
		for _, o := range outcomes {
			a.showImported(o, from.Name, ws.SettingsPath())
		}
		if len(outcomes) == 0 {
			a.say("%s has no servers to import.", from.Name)
		} else if whole != nil {
			a.say("Remove %s from %s, or it will see their tools twice.", text.Line(strings.Join(whole, ", ")), from.Name)
			a.say("If you switched any tool off in its window, first add that to excludeTools: only its files are read.")
		}
	})
	if err == nil && failed {
		return exitStatus(1)
	}
	return err
}

func (a *app) showImported(o imported, from, settingsPath string) {
	verb := map[string]string{"imported": "✓ Imported", "skipped": "- Skipped", "refused": "✗ Refused"}[o.Outcome]
	if a.say("%s %s", verb, text.Line(o.Name+": "+o.Detail)); o.File == "" {
		return
	}
	a.say("    into %s", o.File)
	if len(o.Denied) > 0 {
		a.say("    denied in %s: %s", settingsPath, strings.Join(o.Denied, ", "))
	}
	if len(o.Asked) > 0 {
		a.say("    needing approval in %s: %s", settingsPath, strings.Join(o.Asked, ", "))
	}
	if o.signsIn {
		a.say("    no token or stored secret is copied; sign in with: castellan mcp login %s", text.Line(o.Name))
	}
	for _, loss := range o.Lost {
		a.say("    left behind: %s", text.Line(loss.Setting))
	}
	if !o.whole() {
		a.say("    Keep it in %s until you have seen it work here.", from)
	}
}

func importServer(ctx context.Context, s session, from string, server imports.Server) imported {
	if server.Refusal != "" {
		return imported{Name: server.Name, Outcome: "refused", Detail: server.Refusal}
	}
	if existing, err := oneServer(s, server.Name); err == nil {
		return imported{Name: server.Name, Outcome: "skipped", Detail: "there is already an entry at " + existing.Place}
	}
	entry, scope := server.Entry, config.Local
	detail := config.Server{Entry: entry}.Command()
	switch {
	case server.Global:
		scope, entry.ExcludeTools = config.User, server.Deny // other projects do not have this one's policy
	case committed(ctx, server.File): // it came with the repository, and must be trusted like anything else that did
		scope, entry.ExcludeTools = config.Project, server.Deny
		detail += fmt.Sprintf(" (to let it start: castellan mcp trust %s)", server.Name)
	}
	// The rules go first, so that the server is never there without them.
	ws := s.Workspace
	denied, asked := server.Policy(server.Deny), server.Policy(server.Ask)
	err := settings.Restrict(ws.SettingsPath(), ws.Scope, governance.Ask, asked, "asked in "+from)
	if err == nil {
		err = settings.Restrict(ws.SettingsPath(), ws.Scope, governance.Deny, denied, "denied in "+from)
	}
	if err == nil {
		err = s.Gateway.Files().Add(scope, server.Name, entry)
	}
	if err != nil {
		return imported{Name: server.Name, Outcome: "refused", Detail: err.Error()}
	}
	return imported{server.Name, "imported", detail, s.Gateway.Files().File(scope), denied, asked, server.Lost, entry.OAuth != nil}
}

// committed reports whether git tracks a file.
func committed(ctx context.Context, path string) bool {
	_, err := git.Repo{Dir: filepath.Dir(path)}.Run(ctx, "ls-files", "--error-unmatch", "--", filepath.Base(path))
	return err == nil
}
