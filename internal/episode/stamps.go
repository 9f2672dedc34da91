package episode

import (
	"sync"

	"castellan/internal/host"
)

// checkoutStamps are those of the agents that are starting in the checkout. The first
// of them sees the files as the user has them, and the last takes the stamps out.
type checkoutStamps struct {
	mu       sync.Mutex
	starting int
	stamps   []host.Stamp
}

// expectStamps is called before a wake's agent starts. It returns a function to call once the
// agent has read its settings, which may be called again. It touches none of the loop's state.
func (e *Engine) expectStamps(s *activeWake) (started func(), _ error) {
	if s.cli == nil || s.cli.Stamps == nil {
		return func() {}, nil
	}
	var unstamp func() error
	var err error
	if s.slot != nil {
		unstamp, err = s.slot.Unstamp, s.slot.ExpectStamps(s.cli.Stamps(s.dir))
	} else {
		unstamp = e.stamps.expect(s.cli, s.dir)
	}
	return sync.OnceFunc(func() {
		if err := unstamp(); err != nil {
			e.post(func() { e.noteOnce("trouble", "cannot take out what %s added to its settings: %v", s.cli.Program, err) })
		}
	}), err
}

func (c *checkoutStamps) expect(cli *host.CLI, dir string) (unstamp func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.starting++; c.starting == 1 {
		c.stamps = cli.Stamps(dir)
	}
	return func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.starting--; c.starting > 0 {
			return nil
		}
		return host.Unstamp(c.stamps)
	}
}
