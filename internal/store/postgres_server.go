package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"castellan/internal/fault"
)

const (
	connectTime = 3 * time.Second // unless the URL has connect_timeout
	answerTime  = 5 * time.Second // of silence, after which a connection counts as lost
)

// sessionSettings are set by a statement, as a pooler would refuse them at start-up.
// By the keep-alives, the server gives up on a vanished machine after 30 seconds.
// Acknowledged writes must survive a crash, whatever the server's own default.
// It takes the schema, and a condition without which nothing is set.
const sessionSettings = `SELECT set_config(name, value, false) FROM (VALUES
	('tcp_keepalives_idle', '15'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '30s'),
	('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
	('lock_timeout', '4s'), ('jit', 'off'), ('bytea_output', 'hex'), ('extra_float_digits', '1'),
	('search_path', '%s')) AS settings (name, value) WHERE %s`

// IsURL reports whether an address is that of a PostgreSQL database.
func IsURL(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// Complete writes into a URL the passwords that it would take from the environment,
// so that they can be removed from there. It also returns the password.
func Complete(address string) (whole, password string, err error) {
	config, err := parseURL(address)
	if err != nil {
		return "", "", err
	}
	add := func(key, value string) {
		address = strings.TrimRight(address, "?&")
		separator := "?"
		if strings.Contains(address[strings.Index(address, "@")+1:], "?") {
			separator = "&"
		}
		address += separator + key + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}
	if config.Password != "" && config.Password == os.Getenv("PGPASSWORD") {
		add("password", config.Password)
	}
	if value := os.Getenv("PGSSLPASSWORD"); value != "" && !strings.Contains(address, "sslpassword=") {
		add("sslpassword", value)
	}
	return address, config.Password, nil
}

// parseURL never quotes the address: in a wrong one, any part may be the password.
func parseURL(address string) (*pgconn.Config, error) {
	wrong := func(why string) error {
		return fault.New(fault.StoreUnavailable, "the store's URL cannot be used: %s", why).
			WithHint("Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any @, / or %% in the password as %%40, %%2F or %%25.")
	}
	if !IsURL(address) {
		return nil, wrong(`expected "local", or a URL that starts with postgres://`)
	}
	config, err := pgconn.ParseConfig(address)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, wrong(file.Error())
	} else if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parse.ConnString = ""
		why, _, _ := strings.Cut(strings.TrimPrefix(parse.Error(), "cannot parse ``: "), " (")
		return nil, wrong(why)
	} else if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, wrong("it has an @ out of place")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTime)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "castellan")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// where names the database for people.
func (p *postgres) where() string {
	c := p.config
	return fmt.Sprintf("postgres://%s@%s/%s", c.User, net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.Database)
}

func (p *postgres) connect(ctx context.Context) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, p.config)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if encoding := conn.ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
		conn.Close(ctx)
		return nil, fmt.Errorf("%w, and is %s", errEncoding, encoding)
	}
	return conn, nil
}

var (
	errEncoding = errors.New("its encoding must be UTF8")
	errInDoubt  = errors.New("the connection was lost during a commit")
)

// sqlState returns the server's code for an error, or "" if it did not come from the server.
func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// The codes and classes that matter here, from "PostgreSQL Error Codes" in its manual.
const (
	classConnection    = "08"
	classAuthorization = "28"
	classShutdown      = "57P"
	idleTooLong        = "25P03"
	noDatabase         = "3D000"
	noPrivilege        = "42501"
	noTable            = "42P01"
	tooManyConnections = "53300"
	lockTimedOut       = "55P03"
)

// isOutage reports whether an error is the loss of the server, and not an answer from it.
func isOutage(err error) bool {
	code := sqlState(err)
	if code == "" {
		_, newer := errors.AsType[formatError](err)
		return !newer && !errors.Is(err, errEncoding) && !errors.Is(err, errPooled)
	}
	return strings.HasPrefix(code, classConnection) || strings.HasPrefix(code, classShutdown) || code == idleTooLong
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

func (p *postgres) explain(err error) *fault.Error {
	// A failed connection lists every attempt, with and without TLS, and one cause is enough.
	cause := err
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		cause = errors.New(refusal.Message)
	} else if timedOut(err) {
		cause = errors.New("it does not answer")
	} else if network, ok := errors.AsType[*net.OpError](err); ok {
		cause = network.Err
	}
	f := fault.New(fault.StoreUnavailable, "%s: %s", p.where(), strings.Join(strings.Fields(cause.Error()), " ")).WithCause(err)
	_, newer := errors.AsType[formatError](err)
	switch code := sqlState(err); {
	case errors.Is(err, errInDoubt):
		return f.WithHint("The write may have been stored. Read before you repeat it, unless it had a key or a version.")
	case errors.Is(err, errPooled):
		return f.WithHint("Connect directly, or through a pooler in session mode.")
	case newer:
		return f.WithHint(upgradeHint)
	case strings.HasPrefix(code, classAuthorization):
		return f.WithHint("Check the user and the password in the store's URL.")
	case code == noDatabase, errors.Is(err, errEncoding):
		return f.WithHint("Make a database with `createdb --encoding UTF8 --template template0 NAME`, and name it in the store's URL.")
	case code == noPrivilege:
		return f.WithHint("The user needs CREATE on the database, and must own the schema %s or be in the role that does.", p.schema)
	case code == tooManyConnections:
		return f.WithHint("Raise the server's max_connections: each process needs up to three.")
	case code == lockTimedOut:
		return f.WithHint("Other writers kept the workspace busy. Nothing was stored. Try again.")
	case isOutage(err):
		return f.WithCause(errors.Join(ErrOutage, err)).WithHint("Nothing was stored. Try again: service resumes when the database is back. `castellan doctor` checks it.")
	}
	return f.WithHint("Nothing was stored. The server's log says more.")
}
