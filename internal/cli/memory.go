package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/memory"
	"castellan/internal/store"
	"castellan/internal/text"
	"castellan/registry"
	"castellan/trace"
)

// noteQuery is the arguments of memory_search.
type noteQuery struct {
	Query string `json:"query,omitzero"`
	Key   string `json:"key,omitzero"`
	Zone  string `json:"zone,omitzero"`
	Limit int    `json:"limit,omitzero"`
}

func (a *app) memoryCommand() *cobra.Command {
	cmd := a.memorySearchCommand()
	cmd.Use, cmd.Aliases, cmd.Short, cmd.Args = "memory", nil, "List, search, export, import and purge the agents' notes", cobra.NoArgs
	cmd.Example = `  castellan memory
  castellan memory search flaky test --zone src/parser
  castellan memory export > notes.jsonl
  castellan call memory_write key=db/migrations text="Run them before the deploy."`
	cmd.AddCommand(a.memorySearchCommand(), a.memoryShowCommand(), a.memoryHistoryCommand(), a.memoryExportCommand(), a.memoryImportCommand(), a.memoryPurgeCommand())
	return cmd
}

func (a *app) memorySearchCommand() *cobra.Command {
	var q noteQuery
	cmd := &cobra.Command{
		Use:     "search [WORD...]",
		Aliases: []string{"list"},
		Short:   "Show the notes that match best, or with no words the newest",
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, words []string) error {
			q.Query = strings.Join(words, " ")
			found, err := ask[memory.SearchResult](cmd.Context(), s, "memory_search", q)
			if err != nil {
				return err
			}
			return a.report(found, func() { a.showNotes(found) })
		}),
	}
	cmd.Flags().StringVar(&q.Zone, "zone", "", "only notes about this `path`, glob or name")
	cmd.Flags().IntVar(&q.Limit, "limit", 20, "show at most this many")
	return cmd
}

func (a *app) showNotes(found memory.SearchResult) {
	if len(found.Hits) == 0 {
		a.say("No notes%s.", when(len(found.Others) > 0, " match"))
		return
	}
	var rows [][]string
	for _, n := range found.Hits {
		summary := text.Clip(strings.Join(strings.Fields(n.Text), " "), 80)
		if n.Pinned {
			summary = "(pinned) " + summary
		}
		if n.Stale {
			summary = "(stale) " + summary
		}
		rows = append(rows, []string{n.Key, strconv.Itoa(n.Version), n.At.Local().Format(time.DateOnly), cmp.Or(n.Zone, "-"), summary})
	}
	a.table("KEY VERSION WRITTEN ZONE TEXT", rows)
	if found.Omitted > 0 {
		a.say("%d more: raise --limit to see them.", found.Omitted)
	}
}

func (a *app) memoryShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show KEY",
		Short: "Show one note, whole",
		Args:  cobra.ExactArgs(1),
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
			if args[0] == "" { // which the tool would take for no key, and list
				return usage("the key is empty")
			}
			found, err := ask[memory.SearchResult](cmd.Context(), s, "memory_search", noteQuery{Key: args[0]})
			if err != nil {
				return err
			}
			if len(found.Hits) == 0 {
				return fault.New(fault.NotFound, "there is no note %q", args[0]).
					WithHint("`castellan memory search` finds keys, and `castellan memory history` shows a deleted note.")
			}
			n := found.Hits[0]
			return a.report(n, func() {
				a.say("%s, %s", n.Key, noteHeading(n.Version, n.At, n.Agent))
				for _, line := range [][2]string{
					{"Zone", n.Zone},
					{"Pinned", when(n.Pinned, "in every briefing and wake")},
					{"Tags", strings.Join(n.Tags, ", ")},
					{"Cites", strings.Join(n.Files, ", ")},
					{"Stale, as these have changed", strings.Join(n.Changed, ", ")},
				} {
					if line[1] != "" {
						a.say("%s: %s", line[0], line[1])
					}
				}
				a.say("\n%s", n.Text)
			})
		}),
	}
}

func noteHeading(version int, at time.Time, agent string) string {
	heading := fmt.Sprintf("version %d, %s", version, at.Local().Format(time.DateTime))
	if agent != "" {
		heading += ", by " + agent
	}
	return heading
}

func (a *app) memoryHistoryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history KEY",
		Short: "Show every version of a note, oldest first",
		Args:  cobra.ExactArgs(1),
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
			versions, err := memory.History(cmd.Context(), s.Session, args[0])
			if err != nil {
				return err
			}
			return a.report(map[string][]store.Note{"versions": versions}, func() {
				for _, n := range versions {
					// A deletion is the one version that has no text.
					a.say("%s\n    %s", noteHeading(n.Version, n.At, n.Agent), indented(cmp.Or(n.Text, "(deleted)")))
				}
			})
		}),
	}
}

func (a *app) memoryPurgeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "purge KEY",
		Short: "Erase a note and its history for good, as when it holds a secret",
		Args:  cobra.ExactArgs(1),
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
			const tool = registry.Prefix + "memory_write"
			key := strings.TrimSpace(args[0])
			allowed, err := s.AdmitImport(cmd.Context(), tool)
			if err != nil {
				return err
			}
			versions, err := memory.Purge(cmd.Context(), s.Session, key, allowed)
			if err != nil {
				return err
			}
			// The trace has the start of each text that was written.
			if err := trace.Erase(filepath.Join(s.Workspace.StateDir, "trace"), func(e trace.Event) bool {
				var written struct {
					Key string `json:"key"`
				}
				return e.Tool == tool && json.Unmarshal(e.Args, &written, jsontext.AllowInvalidUTF8(true)) == nil && strings.TrimSpace(written.Key) == trace.Mask(key)
			}); err != nil {
				return err
			}
			if versions == 0 {
				return fault.New(fault.NotFound, "there has never been a note %q, or it is purged already", key).WithHint("`castellan memory search` finds keys.")
			}
			summary := fmt.Sprintf("Purged %s.", count(versions, "version"))
			s.Trace.Write(trace.Event{Event: "memory_purge", Time: time.Now(), Agent: s.Agent, Source: board.SourceCLI, Detail: summary})
			return a.report(map[string]int{"purged": versions}, func() { a.say("%s Agents may have read it, so replace any secret that it held.", summary) })
		}),
	}
}
