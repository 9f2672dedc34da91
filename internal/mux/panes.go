package mux

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Pane is what tmux knows of one pane. Its text may hold control characters.
type Pane struct {
	ID      string // such as "%3", which processes in the pane see as $TMUX_PANE
	PID     int
	Session string
	Window  string
	Command string
	Path    string
	// Dead is set for a pane that tmux keeps after its process has exited.
	Dead bool
	// ExitStatus is a dead pane's: 128 plus the signal's number if one killed it,
	// and -1 while tmux does not know it yet.
	ExitStatus int
	// Activity is the last output in the pane's window; tmux keeps none for a pane.
	Activity time.Time
}

// Panes lists every pane of the server, or returns ErrNone.
func Panes(ctx context.Context) ([]Pane, error) {
	variables := []string{
		"pane_id", "pane_pid", "session_name", "window_name", "pane_current_command",
		"pane_current_path", "pane_dead", "pane_dead_status", "pane_dead_signal", "window_activity",
	}
	// Names and paths can hold any separator that is fixed in advance.
	separator := "<" + rand.Text() + ">"
	format := "#{" + strings.Join(variables, "}"+separator+"#{") + "}" + separator
	out, err := tmux(ctx, []string{"list-panes", "-a", "-F", format})
	if err != nil {
		if strings.HasSuffix(err.Error(), "no current target") { // a server with no session
			return nil, nil
		}
		return nil, err
	}
	values := strings.Split(out, separator)
	values = values[:len(values)-1]
	if len(values)%len(variables) != 0 {
		return nil, fmt.Errorf("tmux: list-panes gave %d values, not %d for each pane", len(values), len(variables))
	}
	number := func(s string) int { n, _ := strconv.Atoi(s); return n } // empty where it does not apply
	var panes []Pane
	seen := map[string]bool{} // a window that sessions share is listed under each
	for v := range slices.Chunk(values, len(variables)) {
		pane := Pane{
			ID: strings.TrimSpace(v[0]), PID: number(v[1]), Session: v[2], Window: v[3], Command: v[4], Path: v[5],
			Dead: v[6] == "1", ExitStatus: number(v[7]), Activity: time.Unix(int64(number(v[9])), 0),
		}
		if signal := number(v[8]); signal > 0 {
			pane.ExitStatus = 128 + signal
		} else if pane.Dead && v[7] == "" {
			pane.ExitStatus = -1
		}
		if !seen[pane.ID] {
			seen[pane.ID] = true
			panes = append(panes, pane)
		}
	}
	return panes, nil
}
