// Package signin gives the requests to an HTTP server their credentials: the
// entry's headers, those of its headersHelper, and a token from `castellan mcp login`.
package signin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"castellan/internal/gateway/config"
	"castellan/trace"
)

// An Account is the user's access to one server. It is an http.RoundTripper, and safe for concurrent use.
type Account struct {
	name   string
	launch config.Launch
	store  store
	notes  challengeFile

	mu      sync.Mutex // held while credentials are fetched, so that racing requests fetch them once
	version string     // of the store, when login was read
	login   *login
	helped  http.Header // the helper's last output; nil before it has run

	// After a wait in vain, the requests that were queued or come straight after get its error, and do not each wait as long.
	timedOut   error
	timedOutAt time.Time

	secrets secrets
}

// New does no work. Tokens are kept in loginDir, which is this server's alone.
// What it last asked for is kept under cacheDir, unless that is empty.
func New(name string, launch config.Launch, loginDir, cacheDir string) *Account {
	// A token belongs to the URL that it was given for: an entry that is pointed elsewhere has none.
	sum := sha256.Sum256([]byte(filepath.Base(loginDir) + "\x00" + launch.URL + "\x00" + launch.OAuth.ClientID))
	key := hex.EncodeToString(sum[:16])
	a := &Account{name: name, launch: launch}
	if loginDir != "" {
		a.store.path = filepath.Join(loginDir, key+storeSuffix)
	}
	if cacheDir != "" {
		a.notes = challengeFile(filepath.Join(cacheDir, "challenges", key+"-"+launch.Key()))
	}
	return a
}

// Version returns text that changes whenever any process logs in, refreshes or logs out.
func (a *Account) Version() string { return a.store.version() }

// RoundTrip sends a request with the credentials. If they are refused it renews them and tries
// once more. When only a person can help, the error is a *Required.
func (a *Account) RoundTrip(req *http.Request) (*http.Response, error) {
	if !a.owns(req.URL) {
		return http.DefaultTransport.RoundTrip(req)
	}
	sent, err := a.credentials(req.Context(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := send(req, sent)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		renewed, renewErr := a.credentials(req.Context(), &sent)
		if renewErr != nil || !renewed.same(sent) {
			if resp.Body.Close(); renewErr != nil {
				return nil, renewErr
			}
			sent = renewed
			resp, err = send(req, sent)
		}
	}
	if err != nil {
		return nil, err
	}
	// Streamable HTTP can do without the stream that a GET opens.
	if c, ok := challengeOf(resp); ok && a.loginHelps(sent, c) && (req.Method == http.MethodPost || req.Header.Get("Mcp-Protocol-Version") == "") {
		resp.Body.Close()
		return nil, &Required{a.name, c}
	}
	return resp, nil
}

// owns reports whether a URL has the server's origin. No other gets any credentials.
func (a *Account) owns(u *url.URL) bool {
	home, err := url.Parse(a.launch.URL)
	return err == nil && home.Scheme == u.Scheme && home.Host == u.Host
}

// loginHelps is false for a server that the entry gives credentials of another kind.
func (a *Account) loginHelps(sent credentials, c challenge) bool {
	return sent.token != "" || sent.header.Get("Authorization") == "" && (len(c.Headers) > 0 || len(sent.header) == 0)
}

// credentials are what one request is sent with.
type credentials struct {
	header http.Header
	token  string // from a login; empty if header has an Authorization of its own
}

func (c credentials) same(other credentials) bool {
	return c.token == other.token && fmt.Sprint(c.header) == fmt.Sprint(other.header)
}

func send(req *http.Request, c credentials) (_ *http.Response, err error) {
	req = req.Clone(req.Context())
	if req.GetBody != nil { // the body may have been sent once already
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	maps.Copy(req.Header, c.header)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// credentials returns the current ones, after renewing any that are due or are among those refused.
func (a *Account) credentials(ctx context.Context, refused *credentials) (c credentials, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.timedOutAt) < time.Second {
		return c, a.timedOut
	}
	defer func() {
		if errors.Is(err, errSilent) || errors.Is(err, errSlowHelper) {
			a.timedOut, a.timedOutAt = err, time.Now()
		}
	}()
	if a.launch.HeadersHelper != "" && (a.helped == nil || refused != nil && refused.same(credentials{a.header(), refused.token})) {
		if a.helped, err = a.runHelper(ctx); err != nil {
			return c, err
		}
	}
	if c.header = a.header(); c.header.Get("Authorization") != "" {
		return c, nil
	}
	stale := func() bool {
		return a.login != nil && (a.login.due() || refused != nil && refused.token == a.login.AccessToken && a.login.RefreshToken != "")
	}
	if err = a.reload(); err == nil && stale() {
		err = a.refresh(ctx, stale)
	}
	if a.login != nil {
		c.token = a.login.AccessToken
	}
	return c, err
}

// header returns the entry's headers, under the helper's. a.mu is held.
func (a *Account) header() http.Header {
	header := http.Header{}
	for name, value := range a.launch.Headers {
		header.Set(name, value)
	}
	maps.Copy(header, a.helped)
	return header
}

// reload reads the login again if any process has changed it. a.mu is held.
func (a *Account) reload() error {
	version := a.store.version()
	if version == a.version {
		return nil
	}
	l, err := a.store.load()
	if err != nil {
		return err
	}
	if a.login, a.version = l, version; l != nil {
		a.secrets.add(l.AccessToken, l.RefreshToken, l.ClientSecret)
	}
	return nil
}

const refreshPatience = 30 * time.Second

// refresh gets a new token, unless another process has done so first. a.mu is held.
func (a *Account) refresh(ctx context.Context, stale func() bool) error {
	// A refresh that has begun is finished and saved, since it may have used up the refresh token.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshPatience)
	defer cancel()
	unlock, err := a.store.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := a.reload(); err != nil || !stale() {
		return err
	}
	l := *a.login
	// Unlike oauth2.Config's own refresh, this can name the resource, as MCP requires.
	request := clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.RefreshToken}, "resource": {l.Resource}},
	}
	noRedirects := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, noRedirects))
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		l.take(token)
	case !answered:
		return fmt.Errorf("its token could not be refreshed: %s", trace.Mask(err.Error()))
	case slices.Contains([]string{"", "server_error", "temporarily_unavailable"}, refusal.ErrorCode) || refusal.Response.StatusCode >= http.StatusTooManyRequests:
		return fmt.Errorf("its token could not be refreshed: the authorization server answered %s", refusal.Response.Status)
	default: // the login is over once the server refuses the access token too
		l.RefreshToken = ""
	}
	a.login = &l
	a.secrets.add(l.AccessToken, l.RefreshToken)
	if _, err := a.store.save(&l); err != nil {
		return fmt.Errorf("its refreshed token could not be saved: %w", err)
	}
	a.version = a.store.version()
	return nil
}
