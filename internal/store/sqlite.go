package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"

	"castellan/internal/fault"
	"castellan/internal/ipc"
)

// sqlite is a store in one file, or in memory if dir is empty. It has one
// connection, so it also stands for the open transaction.
type sqlite struct {
	dir                 string
	file, log, bellFile os.FileInfo // as they were opened
	bell                *ipc.Bell

	inUse      chan struct{} // full from begin to rollback; guards the fields below
	conn       *sqlite3.Conn
	ctx        context.Context // of the open transaction
	statements map[string]*sqlite3.Stmt
	durable    bool
	unlock     func() // frees the writers' lock, if it is held
	logged     int    // pages in the write-ahead log at the last commit

	mu      sync.Mutex
	changed *ipc.Pulse
	holder  string
	undo    []func()
}

// OpenMemory returns a store that no other process sees, and that writes nothing.
func OpenMemory(ctx context.Context) (*DB, error) { return OpenSQLite(ctx, "") }

// OpenSQLite opens the store in dir, and creates or migrates it if need be.
func OpenSQLite(ctx context.Context, dir string) (*DB, error) {
	s := &sqlite{dir: dir, ctx: ctx, inUse: make(chan struct{}, 1), statements: map[string]*sqlite3.Stmt{}}
	db := &DB{backend: s}
	if err := s.open(ctx); err != nil {
		s.close()
		if refusal := s.writeRefusal(); refusal != nil {
			return &DB{backend: readOnly{s, refusal}}, nil
		}
		return nil, db.fail(err)
	}
	return db, nil
}

func (s *sqlite) path() string     { return filepath.Join(s.dir, "store.db") }
func (s *sqlite) logPath() string  { return s.path() + "-wal" }
func (s *sqlite) bellPath() string { return filepath.Join(s.dir, "bell") }

func (s *sqlite) open(ctx context.Context) (err error) {
	if s.dir == "" {
		return s.connect(":memory:")
	}
	// First opens that race would otherwise see each other's half-made store.
	unlock, err := ipc.Lock(ctx, filepath.Join(s.dir, "open.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.create(); err != nil {
		return err
	}
	// modeof gives the log the store's own private mode.
	name := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(s.path()),
		RawQuery: "modeof=" + strings.ReplaceAll(url.QueryEscape(s.path()), "+", "%20")}
	if err := s.connect(name.String()); err != nil {
		return err
	}
	if err := s.findLog(); err != nil {
		return err
	}
	if s.bell, err = ipc.OpenBell(s.bellPath()); err == nil {
		s.bellFile, err = os.Stat(s.bellPath())
	}
	return err
}

func (s *sqlite) findLog() (err error) {
	if s.log, err = os.Stat(s.logPath()); os.IsNotExist(err) { // a copy made by VACUUM INTO is not in WAL mode
		if err = s.conn.Exec(`PRAGMA journal_mode = WAL; PRAGMA user_version`); err == nil {
			s.log, err = os.Stat(s.logPath())
		}
	}
	return err
}

func (s *sqlite) create() (err error) {
	if s.file, err = os.Stat(s.path()); os.IsNotExist(err) {
		// The bell is made after the tables, so it marks a store that once had them.
		// The log and its index may still be in use by a process that has the removed store open.
		for _, stale := range []string{s.bellPath(), s.logPath(), s.path() + "-shm"} {
			if err := os.Remove(stale); err != nil && !os.IsNotExist(err) {
				return err
			}
		}
		if err := os.WriteFile(s.path(), nil, 0o600); err != nil {
			return err
		}
		s.file, err = os.Stat(s.path())
	}
	if _, noBell := os.Stat(s.bellPath()); err == nil && s.file.Size() == 0 && noBell == nil {
		return fmt.Errorf("it has been emptied: %w", sqlite3.CORRUPT) // SQLite would take it for new
	}
	return err
}

func (s *sqlite) connect(name string) (err error) {
	if s.conn, err = sqlite3.OpenFlags(name, sqlite3.OPEN_READWRITE|sqlite3.OPEN_URI); err != nil {
		return err
	}
	if err := s.conn.BusyHandler(s.retrier()); err != nil {
		return err
	}
	s.conn.WALHook(func(_ *sqlite3.Conn, _ string, pages int) error {
		s.logged = pages
		return nil
	})
	var format int
	if err := s.ask(`PRAGMA user_version`, nil, func(r row) error { return r.Scan(&format) }); err != nil {
		return err
	}
	steps, err := upgrade(format)
	if err != nil {
		return err
	}
	if len(steps) > 0 {
		// Pages are small because a commit logs whole pages, and most rows are small.
		err = s.conn.Exec(fmt.Sprintf(`PRAGMA page_size = 2048; PRAGMA journal_mode = WAL;
			BEGIN IMMEDIATE; %s PRAGMA user_version = %d; COMMIT`, strings.Join(steps, "")+restartNotice, len(migrations)))
	}
	return errors.Join(err, s.conn.Exec(`PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192;
		PRAGMA checkpoint_fullfsync = ON`))
}

// retrier waits for a lock that is held outside the writers' queue, such as by a recovery or another program.
func (s *sqlite) retrier() func(context.Context, int) bool {
	var began time.Time
	return func(_ context.Context, count int) bool {
		if count == 0 {
			began = time.Now()
		}
		time.Sleep(time.Millisecond)
		return s.ctx.Err() == nil && time.Since(began) < ipc.Patience
	}
}

func (s *sqlite) listen(_ context.Context, changed *ipc.Pulse) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The bell may be deleted before the store is, and then no later event would tell a waiter of the removal.
	if s.dir != "" && removed(s.bellPath(), s.bellFile) {
		return ErrRemoved
	}
	if s.changed == nil && s.dir != "" {
		stop, err := ipc.Listen(changed, s.bellPath())
		if err != nil {
			return err
		}
		s.undo = append(s.undo, stop)
	}
	s.changed = changed
	return nil
}

func (s *sqlite) beacon(holder string) ipc.Beacon {
	return ipc.Beacon(filepath.Join(s.dir, "holders", holder))
}

func (s *sqlite) hold(context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder != "" && s.lit(s.holder) { // a beacon that was deleted guards nothing
		return s.holder, nil
	}
	holder := rand.Text()
	if s.dir != "" {
		others, _ := os.ReadDir(string(s.beacon("")))
		for _, other := range others {
			s.beacon(other.Name()).Sweep()
		}
		out, err := s.beacon(holder).Light()
		if err != nil {
			return "", err
		}
		s.undo = append(s.undo, out)
	}
	s.holder = holder
	return holder, nil
}

func (s *sqlite) lost(string) <-chan struct{} { return nil }

func (s *sqlite) lit(holder string) bool { return s.dir == "" || s.beacon(holder).Lit() }

func (s *sqlite) ended(holders []string) (dead []bool, _ error) {
	for _, holder := range holders {
		dead = append(dead, !s.lit(holder))
	}
	return dead, nil
}

func (s *sqlite) await(holder string) error {
	if s.dir == "" {
		return errors.ErrUnsupported // the only holder is this process
	}
	return s.beacon(holder).Wait()
}

func (s *sqlite) check(ctx context.Context) (string, error) {
	if err := s.take(ctx); err != nil {
		return "", err
	}
	defer s.rollback()
	var verdict string
	err := s.ask(`PRAGMA quick_check(1)`, nil, func(r row) error { return r.Scan(&verdict) })
	if err == nil && verdict != "ok" {
		err = fmt.Errorf("%s: %w", verdict, sqlite3.CORRUPT)
	}
	return fmt.Sprintf("SQLite, format %d, %s", len(migrations), s.path()), err
}

func (s *sqlite) explain(err error) *fault.Error {
	f := fault.New(fault.StoreUnavailable, "%s: %v", s.path(), err).WithCause(err)
	_, newer := errors.AsType[formatError](err)
	switch {
	case newer:
		return f.WithHint(upgradeHint)
	case errors.Is(err, sqlite3.CORRUPT), errors.Is(err, sqlite3.NOTADB):
		return f.WithHint("The store is damaged, and has been left as it is. End the servers that use it, and then restore it, or move store.db* away to start empty.")
	case errors.Is(err, sqlite3.BUSY), errors.Is(err, context.DeadlineExceeded):
		return f.WithHint("Another process holds the store, and may be suspended. Try again.")
	case errors.Is(err, sqlite3.READONLY), errors.Is(err, sqlite3.CANTOPEN):
		return f.WithHint("Check that you own %s and the files in it, which a command run with sudo may have made.", s.dir)
	case errors.Is(err, ErrRemoved):
		return f.WithHint("Try again to start a new one.")
	}
	return f.WithHint("Check that the disk has room and the folder is writable, then try again. `castellan doctor` says more.")
}

func (s *sqlite) disconnect() error {
	for _, statement := range s.statements {
		statement.Close()
	}
	clear(s.statements)
	conn := s.conn
	s.conn = nil
	return conn.Close()
}

func (s *sqlite) close() (err error) {
	if s.take(context.Background()) == nil {
		err = s.disconnect()
		<-s.inUse
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, undo := range s.undo {
		undo()
	}
	s.undo = nil
	if s.bell != nil {
		s.bell.Close()
	}
	return err
}
