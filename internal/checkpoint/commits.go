package checkpoint

import (
	"context"
	"os"
	"slices"
	"strings"

	"castellan/internal/git"
)

// FromCommits saves in dir the changes between two commits, for Apply to make in a checkout.
// The checkpoint needs neither commit afterwards.
func FromCommits(ctx context.Context, dir, top, from, to string) (c *Checkpoint, err error) {
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	g := git.Repo{Dir: top}
	gitDir, err := g.GitDir(ctx)
	if err != nil {
		return nil, err
	}
	records, err := g.Records(ctx, "diff-tree", "-r", "-z", "--no-renames", from, to)
	if err != nil {
		return nil, err
	}
	sides := []map[name]version{{}, {}}
	for pair := range slices.Chunk(records, 2) { // ":MODE MODE BLOB BLOB STATUS", then the path
		words := strings.Fields(pair[0][1:])
		for i, side := range sides {
			if mode := gitMode(words[i]); mode != 0 { // which leaves out missing files, and submodules
				side[name(pair[1])] = version{Mode: mode, Blob: words[2+i]}
			}
		}
	}
	if c, err = create(dir, top); err != nil {
		return nil, err
	}
	for _, side := range sides {
		if err := c.fetch(ctx, "", name(gitDir), side); err != nil {
			return nil, err
		}
	}
	for _, side := range sides {
		for file := range side {
			c.state.Changes[file] = &change{Before: sides[0][file], After: sides[1][file], Out: true}
		}
	}
	c.state.Pending = len(c.state.Changes) > 0
	return c, c.save()
}
