package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"castellan/internal/gateway/client"
	"castellan/internal/gateway/config"
	"castellan/internal/gateway/signin"
)

const firstBackoff, maxBackoff = 500 * time.Millisecond, time.Minute

var errStopped = errors.New("it was stopped")

// server is one entry, with its connection and its list of tools. A changed entry is a new server.
type server struct {
	config.Server
	gateway  *Gateway
	key      string // names its cache file
	filter   Filter
	pins     pins
	reviewAs atomic.Pointer[Capabilities] // see declares
	prefixes []string                     // of the names that its tools answer to

	account        *signin.Account // nil for a command
	startupTimeout time.Duration   // for its start, and again for each list
	timeout        time.Duration   // for a call; 0 if the entry sets none

	ctx     context.Context // ends when the server is closed
	stop    context.CancelFunc
	working sync.WaitGroup

	mu       sync.Mutex
	session  *client.Session
	dialing  chan struct{} // closed when the start in progress ends
	legacy   bool          // it need not be probed again
	failures int           // starts and crashes since it last served a call
	failure  error
	retryAt  time.Time
	lastTurn chan struct{}

	known      *listing
	dropped    bool // known is out of date, whatever its age
	drops      int
	asked      bool // this process has listed the tools, or failed to
	refreshing *refresh
	later      *time.Timer
	cached     time.Time // when the cache file that was last read was written

	awaitingLogin bool
	fetches       map[client.List]*fetch
	links         []string // the URIs in its latest results
	subscribers   map[*subscriber]bool
	unsubscribing chan struct{} // closed when the server has been told of each subscription that has ended
}

func newServer(g *Gateway, entry config.Server) *server {
	s := &server{gateway: g, key: entry.Launch.Key(), filter: g.filterFor(&entry), prefixes: prefixes(entry.Name)}
	s.Server = entry
	s.ctx, s.stop = context.WithCancel(context.Background())
	done := make(chan struct{})
	close(done)
	s.lastTurn, s.unsubscribing = done, done
	s.fetches, s.subscribers = map[client.List]*fetch{}, map[*subscriber]bool{}
	s.startupTimeout, s.timeout, _ = entry.Entry.Timeouts() // an entry with a bad one is invalid already
	s.startupTimeout = cmp.Or(s.startupTimeout, defaultStartupTimeout)
	if s.Launch.URL != "" {
		s.account = signin.New(s.Name, s.Launch, g.options.Files.LoginDir(entry), g.options.CacheDir)
	}
	s.Launch.Conceal()
	return s
}

// sameAs reports whether other can go on serving in place of s, wherever in its file the entry now is.
func (s *server) sameAs(other *server) bool {
	return s.Name == other.Name && s.Scope == other.Scope && s.Reason == other.Reason &&
		reflect.DeepEqual(s.Entry, other.Entry) && s.key == other.key
}

// background runs f on a goroutine that close waits for, unless the server is closed. s.mu is held.
func (s *server) background(f func()) bool {
	if s.ctx.Err() != nil {
		return false
	}
	s.working.Go(f)
	return true
}

// connect returns the session. However many callers race, the server starts once,
// and a caller that gives up does not stop the start.
func (s *server) connect(ctx context.Context) (*client.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.State != config.Ready:
		return nil, errors.New(s.Reason)
	case s.session != nil:
		return s.session, nil
	case s.dialing != nil:
	case time.Now().Before(s.retryAt):
		return nil, fmt.Errorf("%w (next try in %v)", s.failure, time.Until(s.retryAt).Round(100*time.Millisecond))
	case !s.background(s.dial):
		return nil, errStopped
	default:
		s.dialing = make(chan struct{})
	}
	if err := s.await(ctx, s.dialing); err != nil {
		return nil, err
	}
	if s.session == nil {
		return nil, cmp.Or(s.failure, errStopped) // a reset may have taken the session
	}
	return s.session, nil
}

// await lets go of s.mu until done is closed or ctx ends.
func (s *server) await(ctx context.Context, done <-chan struct{}) error {
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return client.Cause(ctx)
	}
}

// dial opens a session, and stays to close it.
func (s *server) dial() {
	s.mu.Lock()
	options := client.Options{Launch: s.Launch, Version: s.gateway.options.Version, Legacy: s.legacy, Can: s.declares(), Notify: s.notified}
	subscribed := s.subscribed()
	s.mu.Unlock()
	if s.account != nil {
		options.HTTP, options.Redact = s.account, s.account.Redact
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.startupTimeout)
	session, err := client.Dial(ctx, options)
	for i := 0; err == nil && i < len(subscribed); i++ {
		_ = session.Subscribe(ctx, subscribed[i]) // the resource may have gone with the old session
	}
	cancel()
	err = s.explainSlowStart(err)

	s.mu.Lock()
	s.session, s.legacy = session, err == nil && session.Legacy()
	s.dropped = s.dropped || s.Entry.Pin && err == nil // a new process may have other tools
	if _, needsLogin := errors.AsType[*signin.Required](err); needsLogin {
		s.failure = err // with no pause: the next call after a login must work
	} else if err != nil {
		s.failures = max(s.failures, 1) // unlike a crash, even the first failure to start earns a pause
		s.backOff(err)
	}
	close(s.dialing)
	s.dialing = nil
	s.mu.Unlock()
	if err != nil {
		return
	}
	select {
	case <-session.Done():
		s.lost(session, errors.New("it keeps ending"))
	case <-s.ctx.Done():
	}
	session.Close()
}

// backOff sets when the server may start again: at once after one crash, and then ever later.
func (s *server) backOff(err error) {
	s.failure = err
	if s.failures > 0 {
		s.retryAt = time.Now().Add(min(firstBackoff<<min(s.failures-1, 10), maxBackoff))
	}
	s.failures++
}

// lost forgets a session that has ended.
func (s *server) lost(session *client.Session, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == session {
		s.session = nil
		clear(s.fetches)
		s.backOff(err)
	}
}

// use runs one request on the session. It tries a second session only if the first certainly never got it.
func (s *server) use(ctx context.Context, request func(*client.Session) error) (err error) {
	if s.account != nil {
		defer func() { s.account.Note(err) }()
	}
	for again := true; ; again = false {
		session, err := s.connect(ctx)
		if err != nil {
			return err
		}
		err = request(session)
		if err == nil {
			return nil
		}
		notSent := errors.Is(err, client.ErrNotSent)
		if notSent || session.Ended() {
			s.lost(session, err)
			session.Close()
		}
		if !notSent || !again {
			return err
		}
	}
}

// reset forgets failures, and whatever else depth does not allow.
func (s *server) reset(depth Depth) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session, r := s.session, s.refreshing; depth == Restart && session != nil {
		s.session, s.legacy = nil, false
		s.mu.Unlock()
		if session.Close(); r != nil {
			<-r.done // its failure would be ours, not the server's
		}
		s.mu.Lock()
	}
	s.failures, s.retryAt = 0, time.Time{}
	if depth > Cached {
		s.drop()
		clear(s.fetches)
	}
}

func (s *server) close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.working.Wait()
}
