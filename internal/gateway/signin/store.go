package signin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
	"github.com/zalando/go-keyring"
	"golang.org/x/oauth2"
)

// keyringVar, set to "off", keeps new tokens out of the system's keyring.
const keyringVar = "CASTELLAN_KEYRING"

const (
	keyringService = "castellan"
	// keyringPatience leaves a person time to unlock the keyring.
	keyringPatience = 20 * time.Second
)

// A login is all that a later process needs in order to use and refresh a token.
type login struct {
	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitzero"`
	RefreshAt    time.Time `json:"refresh_at,omitzero"` // shortly before the access token expires
	Scopes       []string  `json:"scopes,omitempty"`

	Resource     string           `json:"resource"`
	Authority    string           `json:"authority"` // the host at which the person signed in
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style,omitzero"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitzero"`
}

// take replaces the tokens with those that the authorization server has just given.
func (l *login) take(token *oauth2.Token) {
	l.AccessToken, l.RefreshToken, l.RefreshAt = token.AccessToken, token.RefreshToken, time.Time{}
	if !token.Expiry.IsZero() {
		l.RefreshAt = token.Expiry.Add(-min(time.Until(token.Expiry)/10, time.Minute))
	}
}

func (l *login) due() bool {
	return l.RefreshToken != "" && !l.RefreshAt.IsZero() && !time.Now().Before(l.RefreshAt)
}

// A store keeps one server's login for all of the user's processes. Its file holds the login, or says
// that the keyring does. So the keyring is opened only for a server that has one, and only after a change.
type store struct {
	path string // empty if the user has no folder
}

const storeSuffix = ".json"

// account names the login in the keyring.
func (s store) account() string { return strings.TrimSuffix(filepath.Base(s.path), storeSuffix) }

type storeFile struct {
	Login *login    `json:"login,omitzero"` // nil if it is in the keyring
	Saved time.Time `json:"saved"`          // makes each version of the file differ
	// Stray says that the keyring may hold tokens too: it had earlier ones, or may yet carry out a write that it did not answer.
	Stray bool `json:"stray,omitzero"`
}

// version returns text that changes whenever the login does, and is empty if there is none.
func (s store) version() string {
	data, _ := os.ReadFile(s.path) // load reports a file that cannot be read
	return string(data)
}

// load returns nil if there is no login. A damaged one counts as none, since signing in again mends it.
func (s store) load() (*login, error) {
	data, err := os.ReadFile(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var file storeFile
	if json.Unmarshal(data, &file) != nil || file.Login != nil {
		return file.Login, nil
	}
	secret, err := withKeyring(func() (string, error) { return keyring.Get(keyringService, s.account()) })
	if err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return nil, fmt.Errorf("its token is in the system's keyring, which cannot be read: %w", err)
	}
	_ = json.Unmarshal([]byte(secret), &file.Login)
	return file.Login, nil
}

// save reports whether the keyring took the login. It does not where there is none, or if the tokens are too long for it.
func (s store) save(l *login) (inKeyring bool, err error) {
	file := storeFile{Login: l, Saved: time.Now()}
	secret, err := json.Marshal(l)
	if err != nil {
		return false, err
	}
	if os.Getenv(keyringVar) != "off" {
		_, err = withKeyring(func() (string, error) { return "", keyring.Set(keyringService, s.account(), string(secret)) })
		if err == nil {
			file.Login = nil
		}
	}
	if file.Login != nil {
		file.Stray = errors.Is(err, errSilent) || s.clearKeyring() != nil
	}
	data, err := json.Marshal(file)
	if err != nil {
		return false, err
	}
	return file.Login == nil, maybe.WriteFile(s.path, data, 0o600)
}

// read returns the file, and whether it is there and sound.
func (s store) read() (file storeFile, ok bool) {
	ok = json.Unmarshal([]byte(s.version()), &file) == nil
	return file, ok
}

// clearKeyring deletes the login from the keyring, if the file says that it may be there.
func (s store) clearKeyring() error {
	if file, ok := s.read(); !ok || file.Login != nil && !file.Stray {
		return nil
	}
	_, err := withKeyring(func() (string, error) { return "", keyring.Delete(keyringService, s.account()) })
	if errors.Is(err, keyring.ErrNotFound) {
		return nil
	}
	return err
}

func (s store) delete(ctx context.Context) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	file, _ := s.read()
	keyringErr := s.clearKeyring()
	if keyringErr != nil && file.Login == nil {
		return fmt.Errorf("the token cannot be deleted from the system's keyring: %w", keyringErr)
	}
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if keyringErr != nil {
		return fmt.Errorf("the token's file is deleted, but the system's keyring may have a copy, as %s of %s: %w", s.account(), keyringService, keyringErr)
	}
	return nil
}

// lock keeps other processes from changing the login. A refresh token may be good for one use
// only, and a second use can make the authorization server revoke the whole login.
func (s store) lock(ctx context.Context) (unlock func(), err error) {
	if s.path == "" {
		return nil, errors.New("the user's folder is unknown: set HOME or XDG_CONFIG_HOME")
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(s.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

var errSilent = errors.New("it did not answer; it may be locked")

// withKeyring gives up on a keyring that does not answer, since its calls take no context.
func withKeyring(call func() (string, error)) (string, error) {
	var secret string
	done := make(chan error, 1)
	go func() {
		var err error
		secret, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return secret, err
	case <-time.After(keyringPatience):
		return "", errSilent
	}
}
