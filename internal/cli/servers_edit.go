package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"castellan/internal/gateway/config"
	"castellan/internal/text"
	"castellan/trace"
)

// changed reports an edit to the configuration.
func (a *app) changed(file, format string, args ...any) error {
	done := text.Line(fmt.Sprintf(format, args...))
	return a.report(struct {
		Done string `json:"done"`
		File string `json:"file"`
	}{done, file}, func() { a.say("✓ %s\nConfig file: %s", done, file) })
}

func oneServer(s session, name string) (config.Server, error) {
	servers, problems, err := s.Gateway.Status(cmp.Or(name, " "))
	if err != nil {
		return config.Server{}, cmp.Or(append(slices.Clone(problems), err)...) // a broken file may be why it is missing
	}
	return servers[0], nil
}

func (a *app) addCommand(bind binder) *cobra.Command {
	var project bool
	var headers []string
	cmd := &cobra.Command{
		Use:   "add [--project] NAME COMMAND|URL [ARGS...]",
		Short: "Add a server to your own mcp.json, or to the project's",
		Long: `Add a server to your own mcp.json, or to the project's. What follows COMMAND is
passed to it as typed. Give it secrets afterwards, with env.`,
		Example: `  castellan mcp add files npx -y @modelcontextprotocol/server-filesystem .
  castellan mcp add --project docs --header 'Authorization: Bearer ${TOKEN}' https://example.com/mcp`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Flags may also follow NAME, or a URL. A last --project cannot be a flag that takes a value.
			name, words := args[0], args[1:]
			if last := len(words) - 1; words[last] == "--project" && !slices.Contains(words, "--") {
				project, words = true, words[:last]
			}
			if err := cmd.Flags().Parse(words); err != nil || cmd.Flags().NArg() == 0 {
				return usageError{cmp.Or(err, errors.New("expected a command or a URL"))}
			}
			words = cmd.Flags().Args()
			if isURL(words[0]) {
				if err := cmd.Flags().Parse(words[1:]); err != nil || cmd.Flags().NArg() > 0 {
					return usageError{cmp.Or(err, errors.New("a URL takes no arguments"))}
				}
				words = words[:1]
			}
			entry, err := newEntry(words, headers, project)
			if err != nil {
				return err
			}
			return bind(func(_ *cobra.Command, s session, _ []string) error { return a.addServer(s, name, entry, project) })(cmd, nil)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().BoolVar(&project, "project", false, "write the project's mcp.json, and trust the entry")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "an HTTP header, as `'Name: value'`")
	return cmd
}

func isURL(s string) bool { return strings.HasPrefix(s, "http://") || strings.HasPrefix(s, "https://") }

func newEntry(words, headers []string, project bool) (e config.Entry, err error) {
	if words[0] == "" {
		return e, usage("the command is empty")
	} else if !isURL(words[0]) {
		// The user's entries run in every project, where a relative path would be someone else's program.
		if e.Command = words[0]; !project && filepath.Base(e.Command) != e.Command && !strings.ContainsAny(e.Command[:1], "$~") && !strings.Contains(e.Command, " ") {
			e.Command, err = filepath.Abs(e.Command)
		}
		for _, arg := range words[1:] {
			e.Args = append(e.Args, config.Text(arg))
		}
		if len(headers) > 0 {
			return e, usage("--header goes with a URL")
		}
		return e, err
	}
	e.URL, e.Headers = words[0], map[string]config.Text{}
	for _, header := range headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return e, usage("--header: expected 'Name: value'")
		}
		if project && trace.Secret(name, value) && !strings.Contains(value, "${") {
			return e, usage("the project's file must not hold a secret: write ${NAME} in the %s header, and set NAME with `castellan mcp env`", name)
		}
		e.Headers[strings.TrimSpace(name)] = config.Text(strings.TrimSpace(value))
	}
	return e, nil
}

func (a *app) addServer(s session, name string, entry config.Entry, project bool) error {
	files, scope := s.Gateway.Files(), config.User
	if entry.IsCastellan() {
		return usage("Castellan cannot be one of its own servers")
	}
	if project {
		scope = config.Project
	}
	err := files.Add(scope, name, entry)
	if errors.Is(err, config.ErrExists) {
		return fmt.Errorf("%w; to replace it, first run: castellan mcp remove %s", err, name)
	}
	if err == nil && project {
		err = files.Trust(name, entry)
	}
	if err != nil {
		return err
	}
	shown, note := config.Server{Entry: entry}.Command(), ""
	if winner, _ := oneServer(s, name); winner.Scope != scope && winner.Place != "" {
		note = " (here, the entry at " + winner.Place + " wins)"
	} else if project && strings.Contains(shown, trace.Masked) {
		note = " (that looks like a secret: before you commit, write ${NAME} for it)"
	}
	return a.changed(files.File(scope), "Added %s: %s%s", name, shown, note)
}

func (a *app) removeServer(cmd *cobra.Command, s session, args []string) error {
	server, err := oneServer(s, args[0])
	if err == nil {
		err = s.Gateway.Remove(cmd.Context(), server)
	}
	if err != nil {
		return err
	}
	return a.changed(s.Gateway.Files().File(server.Scope), "Removed %s", server.Name)
}

func (a *app) trustServers(_ *cobra.Command, s session, args []string) error {
	servers, _, err := s.Gateway.Status(strings.Join(args, ""))
	if err != nil {
		return err
	}
	var reports []serverReport
	var lines []string
	for _, server := range append(servers, s.Gateway.Waiting(strings.Join(args, ""))...) {
		if server.Scope != config.Project || server.Entry.Check() != nil && !server.Entry.Disabled {
			continue
		}
		if err := s.Gateway.Files().Trust(server.Name, server.Entry); err != nil {
			return err
		}
		server, _ = oneServer(s, server.Name) // as it now stands
		reports = append(reports, reportOf(server))
		lines = append(lines, "✓ Trusted "+server.Name+": "+server.Command())
		for _, detail := range server.Details() {
			lines = append(lines, "    "+detail)
		}
	}
	if len(reports) == 0 && len(servers) > 0 && !a.json {
		a.say("Nothing to trust: only valid entries of %s need it.", cmp.Or(s.Gateway.Files().ProjectFile(), "a project's mcp.json"))
		return nil
	}
	return a.reportServers(s, reports, func() {
		for _, line := range lines {
			a.say("%s", text.Line(line))
		}
	})
}
