package cli

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/text"
	"castellan/internal/workspace"
	"castellan/registry"
	"castellan/trace"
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

// settleAgent decides the name that this process acts under.
func (a *app) settleAgent() error {
	name, err := field.CleanName(cmp.Or(a.agent, os.Getenv("CASTELLAN_AGENT"), randomName()))
	if err != nil {
		return usage("--agent: %v", err)
	}
	a.agent = name
	return nil
}

// randomName is a word for people to tell it by, and enough digits that no two processes share it.
func randomName() string {
	birds := strings.Fields("auk crane crow dove egret finch gull hawk heron ibis jay kite lark loon owl pipit " +
		"plover quail rail raven robin rook shrike snipe stork swan swift teal tern thrush vireo wren")
	return fmt.Sprintf("%s-%08x", birds[rand.IntN(len(birds))], rand.Uint32())
}

// A session is a registry with all that it has open.
type session struct{ *registry.Registry }

// newSession wires a registry to its board's trace. The agent's name must have been settled.
func (a *app) newSession(config registry.Config) session {
	config.Agent = a.agent
	if ws := config.Board.Workspace(); ws != nil {
		config.Trace = trace.NewWriter(func() (string, error) { return ws.MakeState("trace") }, a.log())
	}
	config.Gateway = a.newGateway(config.Board)
	return session{registry.New(config)}
}

// open returns the session of a command that needs a workspace.
func (a *app) open() (session, error) {
	return a.openAs(registry.Config{Source: board.SourceCLI, TraceDiscovery: true})
}

func (a *app) openAs(config registry.Config) (session, error) {
	if err := a.settleAgent(); err != nil {
		return session{}, err
	}
	ws, err := a.workspace()
	if err != nil {
		return session{}, err
	}
	config.Board = board.New(ws)
	return a.newSession(config), nil
}

// openAnywhere is open for a command that can do without a workspace, as a server can.
func (a *app) openAnywhere() (session, error) {
	s, err := a.open()
	if fault.Is(err, fault.NoWorkspace) && a.guessesRoot() {
		return a.newSession(registry.Config{Board: board.Homeless(err), Source: board.SourceCLI}), nil
	}
	return s, err
}

func (a *app) guessesRoot() bool {
	_, chosen := workspace.Start(a.root)
	return !chosen
}

func (s session) Close() {
	s.Gateway.Close()
	s.Trace.Close()
	s.Board.Close()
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
