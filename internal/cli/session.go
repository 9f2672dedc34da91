package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/proc"
	"castellan/internal/text"
	"castellan/internal/workspace"
	"castellan/registry"
)

func (a *app) log() zerolog.Logger {
	return zerolog.New(a.err).Level(zerolog.InfoLevel).With().Timestamp().Logger()
}

func (a *app) workspace(roots ...string) (*workspace.Workspace, error) {
	ws, err := workspace.Find(workspace.Start(a.root, roots...))
	if err != nil {
		return nil, err
	}
	return a.withStore(ws), nil
}

// nameAgent takes the name that this process acts under from the flag or the environment. It may be left empty.
func (a *app) nameAgent() (err error) {
	if a.agent = cmp.Or(a.agent, os.Getenv("CASTELLAN_AGENT")); a.agent != "" {
		if a.agent, err = field.CleanName(a.agent); err != nil {
			return usage("--agent: %v", err)
		}
	}
	return nil
}

// A session is the one session of this process. Its Close closes the registry.
type session = *registry.Session

// newSession is where the process's flags and environment become a session. It follows nameAgent.
func (a *app) newSession(b *board.Board, c registry.Caller) session {
	c.Agent, c.Host, c.Pane = a.agent, proc.Host(), os.Getenv("TMUX_PANE")
	r := registry.New(b, registry.Options{Servers: true, TrustProject: a.trustProject, Version: version().Version, Log: a.log()})
	s, _ := r.NewSession(c) // only a name or a checkout can be wrong
	return s
}

// open returns the session of a command that needs a workspace.
func (a *app) open() (session, error) {
	return a.openAs(registry.Caller{Source: board.SourceCLI, TraceDiscovery: true})
}

func (a *app) openAs(c registry.Caller) (session, error) {
	if err := a.nameAgent(); err != nil {
		return nil, err
	}
	ws, err := a.workspace()
	if err != nil {
		return nil, err
	}
	return a.newSession(board.New(ws), c), nil
}

// openAnywhere is open for a command that can do without a workspace, as a server can.
func (a *app) openAnywhere() (session, error) {
	s, err := a.open()
	if fault.Is(err, fault.NoWorkspace) && a.guessesRoot() {
		return a.newSession(board.WithoutWorkspace(err), registry.Caller{Source: board.SourceCLI}), nil
	}
	return s, err
}

func (a *app) guessesRoot() bool {
	_, chosen := workspace.Start(a.root)
	return !chosen
}

// ask calls a tool for a command, through the path that agents' calls take.
func ask[R any](ctx context.Context, s session, tool string, args any) (reply R, err error) {
	data, err := json.Marshal(args)
	if err != nil {
		return reply, usage("%s", text.Clip(err.Error(), 200))
	}
	result := s.Call(ctx, registry.Request{Name: registry.Prefix + tool, Arguments: data})
	if result.Err != nil {
		return reply, result.Err
	}
	return reply, json.Unmarshal(result.Object, &reply)
}

// A body is a command's work, and a binder gives it a session: a new one, or the console's.
type (
	body   = func(*cobra.Command, session, []string) error
	runE   = func(*cobra.Command, []string) error
	binder = func(body) runE
)

// inWorkspace is the binder of a command that needs a workspace.
func (a *app) inWorkspace(run body) runE { return withSession(a.open, run) }

// anywhere is the binder of one that can do without.
func (a *app) anywhere(run body) runE { return withSession(a.openAnywhere, run) }

func withSession(open func() (session, error), run body) runE {
	return func(cmd *cobra.Command, args []string) error {
		s, err := open()
		if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd, s, args)
	}
}
