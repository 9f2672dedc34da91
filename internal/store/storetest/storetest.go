// Package storetest gives tests a real PostgreSQL, and ways to take it away.
package storetest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Each runs a test on both back ends. The URL is "" for SQLite.
func Each(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, URL(t))
	})
}

// URL returns the server that tests share, or skips the test.
func URL(t testing.TB) string {
	t.Helper()
	url := os.Getenv("CASTELLAN_TEST_POSTGRES")
	if url == "" {
		t.Skip(`CASTELLAN_TEST_POSTGRES names no PostgreSQL; to start one: eval "$(.ci/postgres)"`)
	}
	return url
}

// Workspace returns a new workspace's name, and drops its schema when the test ends.
func Workspace(t testing.TB, url string) string {
	name := "test" + strings.ToLower(rand.Text())
	t.Cleanup(func() {
		for _, schema := range Query(t, url, `SELECT nspname FROM pg_namespace WHERE nspname LIKE 'castellan_`+name+`%'`) {
			Query(t, url, `DROP SCHEMA `+schema+` CASCADE`)
		}
	})
	return name
}

// Query runs SQL on a connection of its own, and returns the first column of its rows.
func Query(t testing.TB, url, sql string) (values []string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range results {
		for _, row := range result.Rows {
			values = append(values, string(row[0]))
		}
	}
	return values
}
