package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"castellan/internal/board"
	"castellan/internal/memory"
	"castellan/internal/store"
	"castellan/registry"
	"castellan/trace"
)

func (a *app) memoryExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print every version of every note, as JSON Lines",
		Args:  cobra.NoArgs,
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, _ []string) error {
			return memory.Export(cmd.Context(), s.Session, func(n store.Note) error { return a.printJSON(n) })
		}),
	}
}

func (a *app) memoryImportCommand() *cobra.Command {
	var skipConflicts bool
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add the notes in an export, all or none",
		Long: `Add the notes in an export, all or none. With no file, or -, read stdin.

Versions that are already here are passed over. A line needs only a key and a text.`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
			in, name, err := a.input(args)
			if err != nil {
				return err
			}
			defer in.Close()
			notes, ignored, err := memory.ReadLines(s.Workspace, in, name)
			if err != nil {
				return err
			}
			allowed, err := s.AdmitImport(cmd.Context(), registry.Prefix+"memory_write")
			if err != nil {
				return err
			}
			r, err := memory.Import(cmd.Context(), s.Session, notes, skipConflicts, allowed)
			if err != nil {
				return err
			}
			summary := fmt.Sprintf("Imported %s; %d already here.", count(r.Added, "version"), r.Present)
			s.Trace.Write(trace.Event{Event: "memory_import", Time: time.Now(), Agent: s.Agent, Source: board.SourceCLI, Detail: summary})
			return a.report(struct {
				memory.ImportResult
				Ignored []string `json:"ignored,omitempty"`
			}{r, ignored}, func() {
				a.say("%s", summary)
				if len(ignored) > 0 {
					a.say("Ignored these members, which a note does not have: %s.", strings.Join(ignored, ", "))
				}
				for _, key := range r.Conflicts {
					a.say("Skipped %s, whose history here differs.", key)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&skipConflicts, "skip-conflicts", false, "leave notes whose history here differs as they are, and import the rest")
	return cmd
}
