package proc

import (
	"sync"
	"sync/atomic"
	"time"
)

// Group is a process group that ends when this process does.
type Group struct {
	members  *members
	stopping atomic.Bool
	release  sync.Once
	released chan struct{}
}

// Adopt takes charge of the group led by pid, which something else started.
// The caller must end with Stop, Finish or Release.
func Adopt(pid int) (*Group, error) {
	m, err := enlist(pid)
	if err != nil {
		return nil, err
	}
	return &Group{members: m, released: make(chan struct{})}, nil
}

// Stop asks the group, and its descendants in other groups, to exit. It kills
// what is left after grace, and returns once all have gone. A second call with
// a shorter grace hurries the first.
func (g *Group) Stop(grace time.Duration) {
	select {
	case <-g.released:
	default:
		g.members.end(grace, !g.stopping.Swap(true))
		g.Release()
	}
}

// Finish ends what a leader that has exited left behind.
// It lets a Stop that is under way keep its own grace.
func (g *Group) Finish() {
	if !g.stopping.Load() {
		g.Stop(leftoverGrace)
	}
	<-g.released
}

// Release gives up the group, and lets whatever is left of it live.
func (g *Group) Release() {
	g.release.Do(func() {
		g.members.dismiss()
		close(g.released)
	})
}
