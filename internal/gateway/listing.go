package gateway

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/gateway/client"
	"castellan/internal/gateway/config"
	"castellan/internal/gateway/signin"
)

// changePause is the time between a server's notice of a change and the refresh. Notices come in bursts.
const changePause = 200 * time.Millisecond

// listing is the outcome of asking a server for its tools. It never changes.
type listing struct {
	At      time.Time `json:"at"`
	Failure string    `json:"failure,omitzero"`
	Tools   []Tool    `json:"tools"`

	Features client.Features `json:"features,omitzero"`
}

func (l *listing) fresh(ttl time.Duration) bool {
	return l != nil && time.Since(l.At) >= 0 && time.Since(l.At) < ttl
}

func (l *listing) tools() []Tool {
	if l == nil {
		return nil
	}
	return l.Tools
}

func (l *listing) instructions() string {
	if l == nil {
		return ""
	}
	return l.Features.Instructions
}

// refresh is one listing in progress.
type refresh struct {
	done     chan struct{}
	patience time.Time // when Catalog stops waiting for it
	missed   bool      // a listing has gone on without it
	result   *listing
	err      error
}

// recall returns what is known, from this process or another. s.mu is held.
func (s *server) recall() *listing {
	if s.session == nil && s.refreshing == nil {
		if info, err := os.Stat(s.cacheFile()); err == nil && !info.ModTime().Equal(s.cached) {
			s.cached = info.ModTime()
			if l := s.readCache(); l != nil {
				s.known, s.dropped = l, false
			}
		}
	}
	if s.dropped {
		return nil
	}
	return s.known
}

// drop makes the next listing ask the server. s.mu is held.
func (s *server) drop() {
	s.dropped = true
	s.drops++
	s.removeCache()
}

func (s *server) toolsChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
	s.refreshLater(changePause)
}

// refreshLater refreshes the list and announces any change, unless a listing does so first. s.mu is held.
func (s *server) refreshLater(delay time.Duration) {
	if s.later != nil {
		return
	}
	s.later = time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.later = nil; s.dropped || s.known == nil || s.known.Failure != "" {
			s.refresh()
		}
	})
}

// refresh starts a listing, or joins the one in progress. s.mu is held.
func (s *server) refresh() *refresh {
	if s.refreshing != nil {
		return s.refreshing
	}
	r := &refresh{done: make(chan struct{}), patience: time.Now().Add(s.gateway.patience)}
	if s.background(func() { s.runRefresh(r) }) {
		s.refreshing = r
	} else {
		r.err = errStopped
		close(r.done)
	}
	return r
}

func (s *server) runRefresh(r *refresh) {
	var definitions []jsontext.Value
	var features client.Features
	drops, loginVersion := 0, ""
	if s.account != nil {
		loginVersion = s.account.Version()
	}
	r.err = s.use(s.ctx, func(session *client.Session) (err error) {
		ctx, cancel := context.WithTimeout(s.ctx, s.startupTimeout)
		defer cancel()
		features = session.Features()
		// Many servers add tools just after they start, and say so while the first list is on its way.
		for range 2 {
			drops = s.countDrops()
			if definitions, err = session.List(ctx, client.Tools); err != nil || drops == s.countDrops() {
				break
			}
		}
		return s.explainSlowStart(err)
	})
	r.result = &listing{At: time.Now(), Tools: readTools(s.Name, definitions), Features: features}
	s.acceptFirstSight(r.result)
	late := time.Now().After(r.patience)
	switch {
	case s.ctx.Err() != nil && late:
		r.result.Failure = client.ErrSilent.Error()
	case r.err != nil:
		r.result.Failure = r.err.Error()
	}

	s.mu.Lock()
	same := slices.EqualFunc(s.known.tools(), r.result.Tools, func(a, b Tool) bool { return string(a.Definition) == string(b.Definition) })
	if same {
		r.result.Tools = s.known.tools() // so that the catalog, and the index over it, stay
	}
	recovered := s.known != nil && s.known.Failure != "" && r.err == nil
	announce := !same && (s.known != nil || r.missed)
	s.asked = true
	if _, needsLogin := errors.AsType[*signin.Required](r.err); needsLogin {
		s.awaitLogin(loginVersion)
	}
	s.known, s.dropped, s.refreshing = r.result, r.err == nil && drops != s.drops, nil
	// A start that was cut short by our own exit says nothing about the server.
	if !s.dropped && (r.err == nil || s.ctx.Err() == nil || late) {
		s.writeCache(r.result)
	}
	s.mu.Unlock()
	close(r.done)
	if announce {
		s.gateway.announce()
	}
	if recovered {
		s.gateway.announceLists()
	}
}

func (s *server) countDrops() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drops
}

// list returns a list that has not expired, however long the server takes.
func (s *server) list(ctx context.Context) (*listing, error) {
	if s.State != config.Ready {
		return nil, errors.New(s.Reason)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.recall(); l.fresh(s.gateway.ttl) && l.Failure == "" {
		return l, nil
	}
	r := s.refresh()
	if err := s.await(ctx, r.done); err != nil {
		return nil, err
	}
	return r.result, r.err
}

// poll starts a refresh if one is due, and returns it if it is worth waiting for.
func (s *server) poll() *refresh {
	if s.State != config.Ready {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.recall()
	failed := l != nil && l.Failure != ""
	switch {
	case failed && s.asked:
		// It has failed this process, and must not slow it again.
		if time.Now().After(s.retryAt) && time.Since(l.At) > firstBackoff {
			s.refresh()
		}
	case !l.fresh(s.gateway.ttl):
		return s.refresh()
	case failed:
		// It has just failed another process. If this one lives on, it tries for itself.
		s.refreshLater(time.Second)
	}
	return nil
}
