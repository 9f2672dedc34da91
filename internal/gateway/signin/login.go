package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"castellan/trace"
)

// Kept says where a login's tokens are.
type Kept struct {
	Keyring bool   `json:"keyring"`
	File    string `json:"file,omitzero"` // if they are not in the keyring
}

// Login signs in with the SDK's handler. probe must make the first requests of a session through
// the transport that it is given, and return their error. open shows the person where to sign in.
func (a *Account) Login(ctx context.Context, probe func(http.RoundTripper) error, open func(address string)) (Kept, error) {
	anonymous := New(a.name, a.launch, "", "")
	if own, err := anonymous.credentials(ctx, nil); err != nil {
		return Kept{}, err
	} else if own.header.Get("Authorization") != "" {
		return Kept{}, errors.New("its entry gives an Authorization header, which is sent in place of a token: remove that first")
	}
	// Some servers ask for a token only when a tool is called, and then an earlier call has left their challenge.
	noted, _ := a.notes.read()
	asked := challenge{Status: http.StatusUnauthorized, Headers: noted.Headers}
	probeErr := probe(anonymous)
	if required, ok := errors.AsType[*Required](probeErr); ok {
		asked = required.challenge
	}
	old, _ := a.store.load() // one that cannot be read is replaced
	wanted := noted.scopes()
	if old != nil && noted.Status == http.StatusForbidden {
		wanted = append(wanted, old.Scopes...)
	}
	l, err := a.authorize(ctx, asked, wanted, old, open)
	if err != nil {
		message := a.launch.Mask(err.Error())
		if probeErr == nil && noted.Status == 0 {
			message = "it has not asked for a login, and offers none: " + message
		}
		return Kept{}, errors.New(message)
	}
	unlock, err := a.store.lock(ctx)
	if err != nil {
		return Kept{}, err
	}
	defer unlock()
	inKeyring, err := a.store.save(l)
	if a.notes.remove(); inKeyring {
		return Kept{Keyring: true}, err
	}
	return Kept{File: a.store.path}, err
}

// authorize answers a challenge. The token gets the wanted scopes as well as those that the entry or the server names.
func (a *Account) authorize(ctx context.Context, asked challenge, wanted []string, old *login, open func(string)) (*login, error) {
	settings := a.launch.OAuth
	callback, err := listen(string(settings.CallbackPort))
	if err != nil {
		return nil, err
	}
	defer callback.close()
	var l login
	options := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: callback.url, RequestRefreshToken: true, AcceptUnadvertisedIss: true, // the SDK still refuses a wrong one
		// A connection that was kept while the person signed in may be closed just as the code is sent on it.
		Client: &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}},
		ScopeFilter: func(discovered []string) []string {
			if len(settings.Scopes) > 0 {
				discovered = settings.Scopes
			}
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(discovered, wanted))))
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			address, err := url.Parse(args.URL)
			if err != nil || address.Scheme != "https" && address.Scheme != "http" {
				return nil, errors.New("its authorization server has no address that a browser can open")
			}
			if l.Resource, l.Authority = address.Query().Get("resource"), address.Host; old != nil && settings.ClientID != "" && old.Authority != l.Authority {
				return nil, fmt.Errorf("its authorization server has moved from %s to %s; if your clientId is meant for that one, log out first", old.Authority, l.Authority)
			}
			return callback.await(ctx, address.Query().Get("state"), func() { open(args.URL) })
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			l.TokenURL, l.AuthStyle, l.ClientID, l.ClientSecret, l.Scopes = c.Endpoint.TokenURL, c.Endpoint.AuthStyle, c.ClientID, c.ClientSecret, c.Scopes
			if granted, _ := token.Extra("scope").(string); granted != "" {
				l.Scopes = strings.Fields(granted)
			}
			l.take(token)
			trace.Conceal(l.AccessToken)
			trace.Conceal(l.RefreshToken)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	a.identify(options)
	handler, err := auth.NewAuthorizationCodeHandler(options)
	if err != nil {
		return nil, err
	}
	resource, err := url.Parse(a.launch.URL)
	if err != nil {
		return nil, err
	}
	refusal := &http.Response{StatusCode: asked.Status, Header: http.Header{"Www-Authenticate": asked.Headers}, Body: http.NoBody}
	if err := handler.Authorize(ctx, &http.Request{URL: resource}, refusal); err != nil {
		if settings.ClientID == "" && strings.Contains(err.Error(), "regist") {
			err = fmt.Errorf(`%w; register a client with it, and put its "clientId" under "oauth" in the entry`, err)
		}
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return &l, nil
}

// identify says how Castellan makes itself known to the authorization server.
func (a *Account) identify(options *auth.AuthorizationCodeHandlerConfig) {
	settings := a.launch.OAuth
	if settings.ClientMetadataURL != "" {
		options.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: settings.ClientMetadataURL}
	}
	if settings.ClientID == "" {
		options.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Castellan", RedirectURIs: []string{options.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return
	}
	options.PreregisteredClient = &oauthex.ClientCredentials{ClientID: settings.ClientID}
	if settings.ClientSecret != "" {
		options.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: settings.ClientSecret}
	}
}

// Forget deletes the tokens in a server's loginDir, whichever URL they were given for, and reports whether there were any.
func Forget(ctx context.Context, loginDir string) (had bool, err error) {
	entries, err := os.ReadDir(loginDir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), storeSuffix) {
			had, err = true, errors.Join(err, store{filepath.Join(loginDir, entry.Name())}.delete(ctx))
		}
	}
	return had, err
}

// NoteLogout lets Needed tell, without asking the server, that its token has gone.
func (a *Account) NoteLogout() { a.notes.write(challenge{Status: http.StatusUnauthorized}) }
