package cli

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"castellan/internal/board"
	"castellan/internal/episode"
	"castellan/internal/stdio"
	"castellan/internal/workspace"
	"castellan/registry"
)

type mcpOptions struct {
	attach              string
	ephemeral, readOnly bool
}

func (a *app) mcpCommand() *cobra.Command {
	var o mcpOptions
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the tools over MCP on stdin and stdout, or manage other MCP servers",
		Example: `  echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"castellan_read_field"}}' | castellan mcp
  castellan mcp --attach auto    serve a client of the newest live run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("attach") && (o.attach == "" || o.ephemeral) {
				return usage("--attach takes auto or a goal's id, and cannot go with --ephemeral")
			}
			if a.ephemeral = o.ephemeral; !o.ephemeral {
				o.attach = cmp.Or(o.attach, os.Getenv(episode.AttachVariable))
			}
			return a.serve(cmd, o)
		},
	}
	cmd.Flags().StringVar(&o.attach, "attach", "", "tie this server to a live run: auto, or its `id` (default $CASTELLAN_ATTACH)")
	cmd.Flags().BoolVar(&o.ephemeral, "ephemeral", false, "keep everything in memory, and write nothing")
	cmd.Flags().BoolVar(&o.readOnly, "read-only", false, "deny every tool that writes")
	cmd.AddCommand(a.serverCommands(a.anywhere)...)
	return cmd
}

func (a *app) serve(cmd *cobra.Command, o mcpOptions) error {
	unnamed := a.agent == "" && os.Getenv("CASTELLAN_AGENT") == ""
	if err := a.settleAgent(); err != nil {
		return err
	}
	var mu sync.Mutex // a signal can end the server while a request is opening the session
	var opened *session
	open := func(roots []string) (_ *registry.Registry, err error) {
		mu.Lock()
		defer mu.Unlock()
		if opened == nil {
			config := registry.Config{Source: board.SourceMCP, Unnamed: unnamed, ReadOnly: o.readOnly, TraceDiscovery: true}
			config.Board, err = a.serverBoard(o, roots)
			opened = new(a.newSession(config))
		}
		return opened.Registry, err
	}
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		if opened != nil {
			opened.Close()
		}
	}()
	// What a person named wrongly is an error now, and not at the first call.
	if o.attach != "" || !a.guessesRoot() {
		if _, err := open(nil); err != nil {
			return err
		}
	}
	// A client that goes away is then an error to handle. Ignoring the signal would pass that on to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	start, _ := workspace.Start(a.root)
	in, restore := stdio.Polled(a.in)
	defer restore()
	err := stdio.Serve(cmd.Context(), in, a.out, stdio.Config{
		Open: func(roots []string) *registry.Registry {
			r, _ := open(roots) // with no workspace, the board says why to each call that needs one
			return r
		},
		AskRoots: start == "." && o.attach == "",
		Version:  version().Version,
		Log:      a.log(),
	})
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

// serverBoard always returns a board, and beside it what is wrong with that board.
func (a *app) serverBoard(o mcpOptions, roots []string) (b *board.Board, err error) {
	a.attach = o.attach
	ws, err := a.workspace(roots...)
	switch {
	case o.ephemeral:
		b = board.Ephemeral(ws)
	case err != nil:
		b = board.Homeless(err)
	default:
		b = board.New(ws)
	}
	if o.attach != "" {
		err = errors.Join(b.Attach(o.attach), err)
	}
	return b, err
}
