package board

import (
	"context"
	"strings"

	"castellan/internal/fault"
	"castellan/internal/proc"
	"castellan/internal/store"
	"castellan/internal/workspace"
)

// OpenRemote opens a workspace's store in a database that others share.
func OpenRemote(ctx context.Context, ws *workspace.Workspace, remote workspace.Remote) (*store.DB, error) {
	if remote.Err != nil {
		return nil, remote.Err
	}
	name, err := ws.Name(ctx)
	if err != nil {
		return nil, fault.As(err, fault.StoreUnavailable)
	}
	return store.OpenPostgres(remote.URL, name)
}

// A machine goes before each stored name that means something only there: a checkout,
// a host or a pane. It is empty where only one machine can reach the store.
type machine string

// mark returns a local name as it is stored.
func (m machine) mark(local string) string {
	if m == "" || local == "" {
		return local
	}
	return string(m) + ":" + local
}

// show undoes mark for this machine's names. Those of others keep their mark, and so equal none from here.
func (m machine) show(stored string) string {
	if m == "" {
		return stored
	}
	return strings.TrimPrefix(stored, string(m)+":")
}

// host names the editor or agent CLI above this process in what is stored.
func (m machine) host() string { return m.mark(proc.Host()) }
