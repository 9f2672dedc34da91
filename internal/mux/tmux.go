// Package mux lists the panes of the user's tmux server, and runs workers in
// panes that a person can watch. It never types into a pane.
package mux

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"castellan/internal/text"
)

// ErrNone means that tmux is not installed, or has no server running. It is not a fault.
var ErrNone = errors.New("no tmux")

// answerTime is how long a tmux server may take before it counts as hung.
const answerTime = 3 * time.Second

// Version returns the installed tmux's version, such as "3.3a", or ErrNone.
func Version(ctx context.Context) (string, error) {
	out, err := tmux(ctx, []string{"-V"})
	return strings.TrimSpace(strings.TrimPrefix(out, "tmux ")), err
}

// serverFlags choose the server. Without them tmux follows $TMUX, then its default.
func serverFlags() []string {
	switch socket := os.Getenv("CASTELLAN_TMUX_SOCKET"); {
	case socket == "":
		return nil
	case strings.Contains(socket, "/"):
		return []string{"-S", socket}
	default:
		return []string{"-L", socket}
	}
}

// tmux runs the commands in order, and returns what they print.
func tmux(ctx context.Context, commands ...[]string) (string, error) {
	// Without -u, a client whose locale is not UTF-8 gets "_" for other scripts.
	args := append(serverFlags(), "-u")
	for i, command := range commands {
		if i > 0 {
			args = append(args, ";")
		}
		for _, arg := range command {
			if rest, ok := strings.CutSuffix(arg, ";"); ok {
				arg = rest + `\;` // or it would end the command
			}
			args = append(args, arg)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerTime, fmt.Errorf("the tmux server did not answer in %s", answerTime))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "tmux", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 500 * time.Millisecond // the client hands its pipes to the server, which may be hung
	err := cmd.Run()
	complaint := text.Line(strings.TrimSpace(stderr.String()))
	switch {
	case err == nil:
		return stdout.String(), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%w: it is not installed", ErrNone)
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case strings.HasPrefix(complaint, "no server running"), complaint == "server exited unexpectedly",
		strings.HasPrefix(complaint, "error connecting") && strings.HasSuffix(complaint, "(No such file or directory)"):
		return "", fmt.Errorf("%w: no server is running", ErrNone)
	case complaint != "":
		return "", fmt.Errorf("tmux: %s", complaint)
	}
	return "", fmt.Errorf("tmux: %w", err)
}
