package store

import (
	"maps"
	"slices"

	"castellan/field"
)

// rowsNear returns, once each, the rows whose base is one of the zones, or lies above or below one. It takes two round trips.
func rowsNear[T any](tx *Tx, scan func(row) (T, error), selectFrom string, zones []string) []T {
	given := map[string]bool{}
	for _, zone := range zones {
		given[zone] = true
	}
	if given[field.Top] {
		return all(tx, scan, selectFrom)
	}
	var outermost []string
	bases := map[string]bool{}
	for zone := range given {
		if above := field.Ancestors(zone); !slices.ContainsFunc(above, func(folder string) bool { return given[folder] }) {
			outermost = append(outermost, zone)
			for _, base := range append(above, zone) {
				bases[base] = true
			}
		}
	}
	inside := allForEach(tx, scan, selectFrom+`WHERE base > ?1 AND base < ?2`, outermost, func(zone string) []any {
		after, before := below(zone)
		return []any{after, before}
	})
	return slices.Concat(append(inside, allForEach(tx, scan, selectFrom+`WHERE base = ?1`, slices.Sorted(maps.Keys(bases)), alone)...)...)
}

// alone makes a key the only parameter of its query.
func alone[K any](key K) []any { return []any{key} }

// allForEach runs one query for each key, in one round trip, and returns the rows of each.
func allForEach[K, T any](tx *Tx, scan func(row) (T, error), sql string, keys []K, args func(K) []any) [][]T {
	rows := make([][]T, len(keys))
	for i, key := range keys {
		tx.ask(collect(&rows[i], scan), sql, args(key)...)
	}
	if tx.flush(); tx.err != nil {
		clear(rows)
	}
	return rows
}
