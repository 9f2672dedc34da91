package git

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Submodules returns the paths that the worktree's .gitmodules lists, sorted.
func (g Repo) Submodules(ctx context.Context) []string {
	return slices.Sorted(maps.Values(g.SubmodulesByName(ctx)))
}

// SubmodulesByName is Submodules, with the name that git's settings have for each.
func (g Repo) SubmodulesByName(ctx context.Context) map[string]string {
	if !g.hasSubmodules() {
		return nil
	}
	records, _ := g.Records(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`) // it fails if there are none
	paths := map[string]string{}
	for _, record := range records {
		if key, path, _ := strings.Cut(record, "\n"); filepath.IsLocal(path) && filepath.Clean(path) != "." {
			paths[strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path")] = path
		}
	}
	return paths
}

// RecursesIntoSubmodules reports whether git's settings make commands such as reset act in the worktree's submodules too.
func (g Repo) RecursesIntoSubmodules(ctx context.Context) bool {
	if !g.hasSubmodules() {
		return false
	}
	value, _ := g.Run(ctx, "config", "--type=bool", "--get", "submodule.recurse") // it fails if that is not set
	return value == "true"
}

func (g Repo) hasSubmodules() bool {
	_, err := os.Lstat(filepath.Join(g.Dir, ".gitmodules"))
	return err == nil
}
