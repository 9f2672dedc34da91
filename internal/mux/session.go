package mux

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"
)

// PaneCommand is the hidden subcommand under which this binary must call PaneMain.
const PaneCommand = "__pane"

// Session is the tmux session of one run. Each of its panes lasts only as long
// as its link to this process, so the session goes when the run does, however that ends.
type Session struct {
	// Name is what `tmux attach -t` takes.
	Name string

	mu sync.Mutex // one pane opens at a time, so that each finds the layout settled
	// home is a pane with no worker. It keeps the session open between wakes.
	home *link
}

// NewSession opens a session named for the run, and starts a server if there is none.
func NewSession(ctx context.Context, run string) (*Session, error) {
	s := &Session{Name: "castellan-" + plain(run)}
	create := func(program []string) (string, error) {
		return tmux(ctx,
			append([]string{"new-session", "-d", "-s", s.Name, "-n", "workers", "-x", "200", "-y", "50"}, program...),
			// The user's own settings could end the session early, or keep it for ever.
			[]string{"set-option", "-t", "=" + s.Name + ":", "destroy-unattached", "off"},
			[]string{"set-option", "-w", "-t", "=" + s.Name + ":", "remain-on-exit", "off"},
			[]string{"set-option", "-w", "-t", "=" + s.Name + ":", "pane-border-status", "top"})
	}
	var err error
	s.home, err = openPane(ctx, job{Title: s.Name}, func(program []string) (string, error) {
		id, err := create(program)
		switch {
		case errors.Is(err, ErrNone): // the server was just leaving with its last session
			return create(program)
		case err != nil && strings.Contains(err.Error(), "duplicate session"): // the same id in another workspace
			s.Name += fmt.Sprint("-", os.Getpid())
			return create(program)
		}
		return id, err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// AttachCommand is the argument list with which a person watches the session.
func (s *Session) AttachCommand() []string {
	return append(append([]string{"tmux"}, serverFlags()...), "attach", "-t", s.Name)
}

// Close ends the session. Workers that still run are stopped, without waiting for them.
func (s *Session) Close() {
	// This fails only if the session has gone or the server is hung.
	_, _ = tmux(context.Background(), []string{"kill-session", "-t", "=" + s.Name})
	s.home.Close()
}

// addPane tiles a pane beside the others, or gives it a window when there is no room.
func (s *Session) addPane(ctx context.Context, j job) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return openPane(ctx, j, func(program []string) (string, error) {
		id, err := tmux(ctx,
			append([]string{"split-window", "-d", "-t", s.home.pane}, program...),
			[]string{"select-layout", "-t", s.home.pane, "tiled"})
		if err == nil || !strings.Contains(err.Error(), "pane") { // "no space for new pane", "can't find pane"
			return id, err
		}
		id, err = tmux(ctx, append([]string{"new-window", "-d", "-t", "=" + s.Name + ":", "-n", plain(j.Title)}, program...))
		if err == nil {
			_, _ = tmux(ctx, []string{"set-option", "-w", "-t", strings.TrimSpace(id), "remain-on-exit", "off"}) // Close removes it too
		}
		return id, err
	})
}

// openPane has create start PaneMain in a pane, and hands it the job over a
// private socket. Of all this, tmux sees only the paths of the binary and the socket.
func openPane(ctx context.Context, j job, create func(program []string) (id string, err error)) (*link, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := socketDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: socket})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()

	// Given more than one word, tmux runs a program without a shell.
	id, err := create([]string{"-P", "-F", "#{pane_id}", "--", self, PaneCommand, socket})
	if err != nil {
		return nil, err
	}
	_ = listener.SetDeadline(time.Now().Add(2 * answerTime))
	conn, err := listener.Accept()
	if err != nil {
		return nil, fmt.Errorf("tmux did not start %s in its pane: %w", self, err)
	}
	l := newLink(conn)
	l.pane = strings.TrimSpace(id)
	if err := l.send(j); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// socketDir makes a private folder whose path fits a socket's address of about 100 bytes.
func socketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > 70 || !filepath.IsAbs(parent) {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "castellan-")
}

// plain replaces every character that could mean something to tmux in a name.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, name)
}
