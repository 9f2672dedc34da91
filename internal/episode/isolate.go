package episode

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"castellan/internal/git"
	"castellan/internal/land"
	"castellan/internal/proc"
	"castellan/internal/workspace"
)

// An isolated run works in slots on a snapshot of the checkout, and brings its changes back at the end.

// isolate starts a branch with no name from the checkout as it stands.
func (e *Engine) isolate(ctx context.Context) (tip string, err error) {
	l := e.slots
	l.repo.Unsigned()
	if path := editedSubmodule(ctx, l.repo.Repo); path != "" {
		return "", fmt.Errorf("slots cannot have the uncommitted work in the submodule %s: commit it there, or run with --in-place", path)
	}
	var tooLarge []string
	headBefore, _ := l.repo.Head(ctx) // Snapshot reports a failure
	if l.base, tooLarge, err = l.repo.Snapshot(ctx); err != nil {
		return "", fmt.Errorf("cannot copy the checkout into slots: %w; --in-place does without them", err)
	}
	if head, _ := l.repo.Head(ctx); l.base != head && l.base != headBefore {
		if l.endPrivate, err = land.MarkPrivate(e.ws, l.base); err != nil {
			return "", err
		}
		if l.revokeTidying, err = proc.IfKilled(program(), "clean", "--exposing-refs", "--root", e.ws.Checkout); err != nil {
			return "", err
		}
	}
	if err := l.repo.Try(ctx, l.base); err != nil {
		return "", fmt.Errorf("%w; --in-place does without them", err)
	}
	e.note("start", "workers have slots of their own, and their changes come into the checkout at the end")
	if len(tooLarge) > 0 {
		e.note("start", "too large to copy into slots: %s", list(slices.Values(tooLarge)))
	}
	tip = e.carryOver(ctx)
	l.branch = land.Unnamed(tip)
	return tip, e.checkBase(ctx, tip)
}

// editedSubmodule returns one whose tracked files have uncommitted changes, or "". A snapshot has only its commit.
func editedSubmodule(ctx context.Context, checkout git.Repo) string {
	for _, path := range checkout.Submodules(ctx) {
		inner := git.Repo{Dir: filepath.Join(checkout.Dir, path)}
		if workspace.GitDirOf(inner.Dir) == "" {
			continue
		}
		if _, err := inner.Run(ctx, "diff", "--quiet", "--ignore-submodules=untracked", "HEAD"); git.Exited(err, 1) {
			return path
		}
	}
	return ""
}

// carryOver returns the commit that an isolated run starts from: its base, with what a killed run for the same goal had merged.
func (e *Engine) carryOver(ctx context.Context) string {
	l, u := e.slots, e.unfinished
	if u.Tip == "" {
		return l.base
	}
	tip, err := l.repo.Carry(ctx, u.Base, u.Tip, l.base)
	if err != nil {
		e.note("start", "a killed run for this goal left changes that no longer fit (%v): `git diff %.12s %.12s` shows them", err, u.Base, u.Tip)
		return l.base
	}
	e.note("start", "going on from the changes that a killed run for this goal had merged")
	return tip
}

// endIsolation brings what has been merged into the checkout.
func (e *Engine) endIsolation(ctx context.Context) {
	l := e.slots
	e.record.Unmerged = l.pool.Unlanded()
	if tip, _ := l.branch.Tip(ctx); tip != l.base {
		if err := e.bringIn(ctx, l.base, tip); err != nil {
			e.ending = &ending{Failed, err.Error()}
		}
	}
	if l.endPrivate != nil {
		_ = l.endPrivate() // if it stays locked, the next run does what unname cannot
	}
	e.unname(ctx)
}

// unname deletes or moves back the refs that workers of isolated runs have left on the user's uncommitted files.
func (e *Engine) unname(ctx context.Context) {
	deleted, err := e.slots.repo.Unname(ctx, e.ws, false)
	for _, ref := range deleted {
		const why = "a push of it would send your uncommitted files"
		if ref.Earlier != "" {
			e.note("checkpoint", "moved %s back from %.12s, where a worker put it: %s", ref.Name, ref.Commit, why)
		} else {
			e.note("checkpoint", "deleted %s (at %.12s), which a worker made: %s", ref.Name, ref.Commit, why)
		}
	}
	if err != nil {
		e.note("trouble", "a ref that a worker made may lead to your uncommitted files: %v", err)
	}
}
