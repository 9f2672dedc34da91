package store

import (
	"context"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"

	"castellan/internal/ipc"
)

// Scrub rewrites the files that hold the notes, so that what was deleted from them can no longer be read there.
func (db *DB) Scrub(ctx context.Context) error { return db.fail(db.backend.scrub(ctx)) }

func (s *sqlite) scrub(ctx context.Context) (err error) {
	if err := s.take(ctx); err != nil {
		return err
	}
	defer s.rollback()
	if s.dir == "" {
		return nil
	}
	if s.unlock, err = ipc.Lock(ctx, filepath.Join(s.dir, "write.lock")); err != nil {
		return err
	}
	if err := s.conn.Exec(`VACUUM`); err != nil {
		return err
	}
	_, _, err = s.conn.WALCheckpoint("", sqlite3.CHECKPOINT_TRUNCATE) // the log has the old pages
	return err
}

// scrub cannot reach the server's own log, its replicas or its backups.
func (p *postgres) scrub(ctx context.Context) error {
	conn, err := p.dial(ctx, "") // VACUUM cannot run in a batch
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, `VACUUM FULL notes, note_history, note_zones, note_edits, note_postings, note_imports, note_import_zones`).Close()
}
