package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"castellan/internal/fault"
	"castellan/internal/mux"
)

// A stage is one thing that doctor has looked at.
type stage struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitzero"`
}

// examined makes a stage from what a check found, taking the remedy from a failure's hint.
func examined(name, detail string, err error) stage {
	if err == nil {
		return stage{Name: name, OK: true, Detail: detail}
	}
	f := fault.As(err, fault.Internal)
	return stage{Name: name, Detail: f.Message, Remedy: f.Hint}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check the set-up, and say how to mend it",
		Example: "  castellan doctor\n  castellan doctor --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stages := a.examine(cmd.Context())
			ok := !slices.ContainsFunc(stages, func(s stage) bool { return !s.OK })
			err := a.report(struct {
				OK     bool    `json:"ok"`
				Stages []stage `json:"stages"`
			}{ok, stages}, func() { a.showStages(stages) })
			if err == nil && !ok {
				return exitStatus(1)
			}
			return err
		},
	}
}

func (a *app) examine(ctx context.Context) (stages []stage) {
	s, err := a.open()
	if err != nil {
		return slices.Concat([]stage{examined("workspace", "", err)}, examineTmux(ctx, s), examineHooks(ctx, s))
	}
	defer s.Close()
	for _, examine := range []func(context.Context, session) []stage{
		examineWorkspace, examineGit, examineStore, examineSettings, examineServers, examineTmux, examineRuns, examineHosts, examineHooks,
	} {
		stages = append(stages, examine(ctx, s)...)
	}
	return stages
}

func (a *app) showStages(stages []stage) {
	var rows [][]string
	for _, s := range stages {
		rows = append(rows, []string{cmp.Or(when(s.OK, "ok"), "FAIL"), s.Name, s.Detail})
		if s.Remedy != "" {
			rows = append(rows, []string{"", "", "→ " + s.Remedy})
		}
	}
	a.table("", rows)
}

func examineWorkspace(_ context.Context, s session) []stage {
	ws := s.Workspace
	detail := ws.Checkout + ", not a git repository"
	if ws.GitDir != "" {
		detail = fmt.Sprintf("%s, a git repository with %s", ws.Checkout, count(len(ws.Worktrees()), "worktree"))
	}
	dir, err := ws.MakeState("trace")
	if err == nil {
		err = probe(dir)
	}
	if err != nil {
		err = fault.As(err, fault.NoWorkspace).WithHint("Make %s writable, with room on its disk, or name another folder with --root.", ws.StateDir)
	}
	return []stage{examined("workspace", detail, err)}
}

// probe writes a file in dir. It has content, since a full disk still takes an empty one.
func probe(dir string) error {
	file, err := os.CreateTemp(dir, "probe")
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, 256<<10))
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

func examineStore(ctx context.Context, s session) []stage {
	detail, err := s.Board.Check(ctx)
	return []stage{examined("store", detail, err)}
}

func examineTmux(ctx context.Context, _ session) []stage {
	version, err := mux.Version(ctx)
	if errors.Is(err, mux.ErrNone) {
		return []stage{{"tmux", true, "not installed", "Only --mux tmux and the states of panes need it."}}
	}
	panes, panesErr := mux.Panes(ctx)
	if err == nil && !errors.Is(panesErr, mux.ErrNone) {
		err = panesErr
	}
	if err != nil {
		return []stage{{"tmux", false, err.Error(), "See whether `tmux list-panes -a` works."}}
	}
	return []stage{examined("tmux", fmt.Sprintf("tmux %s, %s", version, count(len(panes), "pane")), nil)}
}

func examineRuns(_ context.Context, s session) []stage {
	var ids []string
	for _, r := range s.Board.Runs() {
		ids = append(ids, r.ID)
	}
	if len(ids) == 0 {
		return []stage{{"live_session", true, "no run is live", "--attach needs one: castellan run --goal TEXT --mcp"}}
	}
	return []stage{examined("live_session", "live, newest first: "+strings.Join(ids, ", "), nil)}
}
