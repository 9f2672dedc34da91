package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"castellan/internal/fault"
	"castellan/internal/gateway/client"
	"castellan/internal/gateway/config"
	"castellan/internal/gateway/signin"
)

// loginPoll is how often a server that waits for a login looks whether another process has made one.
const loginPoll = time.Second

// one returns the server of that name.
func (g *Gateway) one(name string) (*server, error) {
	if name == "" {
		return nil, fault.Invalid("expected a server's name")
	}
	servers, err := g.named(name)
	if err != nil {
		return nil, err
	}
	return servers[0], nil
}

func (s *server) hasNoLogin() error {
	return fault.Invalid("server %s is a command, and only one with a url has a login", s.Name).
		WithHint("Give it its secrets with `castellan mcp env`.")
}

// Login signs in to a server. open shows the person the address to go to.
func (g *Gateway) Login(ctx context.Context, name string, open func(address string)) (signin.Kept, error) {
	s, err := g.one(name)
	switch {
	case err != nil:
		return signin.Kept{}, err
	case s.State != config.Ready:
		return signin.Kept{}, s.failed(errors.New(s.Reason))
	case s.account == nil:
		return signin.Kept{}, s.hasNoLogin()
	}
	kept, err := s.account.Login(ctx, func(transport http.RoundTripper) error {
		ctx, cancel := context.WithTimeout(ctx, s.startupTimeout)
		defer cancel()
		session, err := client.Dial(ctx, client.Options{Launch: s.Launch, Version: g.options.Version, HTTP: transport})
		if err == nil {
			defer session.Close()
			_, err = session.List(ctx, client.Tools)
		}
		return err
	}, open)
	if err != nil {
		return kept, fault.New(fault.LoginRequired, "server %s: the login failed: %v", name, err)
	}
	s.reset(Restart)
	return kept, nil
}

// Logout forgets a server's tokens, whether or not it may start, and reports whether it had any.
func (g *Gateway) Logout(ctx context.Context, name string) (had bool, err error) {
	s, err := g.one(name)
	if err != nil {
		return false, err
	}
	defer s.reset(Restart)
	had, err = signin.Forget(ctx, g.options.Files.LoginDir(s.Server))
	if !had && err == nil && s.State != config.Ready { // this entry may be what turns the user's own off
		had, err = signin.Forget(ctx, g.options.Files.LoginDir(config.Server{Name: name, Scope: config.User}))
	}
	switch {
	case err != nil:
	case had && s.account != nil:
		s.account.NoteLogout()
	case !had && s.Entry.Command != "":
		err = s.hasNoLogin()
	}
	return had, err
}

// Remove deletes a server's entry, and its tokens, which no logout could reach afterwards.
func (g *Gateway) Remove(ctx context.Context, entry config.Server) error {
	if _, err := signin.Forget(ctx, g.options.Files.LoginDir(entry)); err != nil {
		return err
	}
	return g.options.Files.Remove(entry)
}

// status returns the server's entry, with what is known of its need for a login.
func (s *server) status() config.Server {
	if s.account != nil {
		if required := s.account.Needed(); required != nil {
			return s.needing(required)
		}
	}
	return s.Server
}

func (s *server) needing(login *signin.Required) config.Server {
	entry := s.Server
	entry.State, entry.Reason = config.LoginRequired, login.Error()
	return entry
}

// awaitLogin lists the tools again once the login differs from this version, so that a running editor gains them. s.mu is held.
func (s *server) awaitLogin(version string) {
	if s.awaitingLogin {
		return
	}
	s.awaitingLogin = s.background(func() {
		for s.account.Version() == version {
			select {
			case <-time.After(loginPoll):
			case <-s.ctx.Done():
				return
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.awaitingLogin, s.dropped = false, true
		s.refreshLater(0)
	})
}
