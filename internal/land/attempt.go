package land

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"castellan/internal/host"
)

// AttemptRefs is the prefix of the refs that hold work which has not landed. Each ref's log has the earlier attempts.
const AttemptRefs = "refs/castellan-attempts/"

// An attempt is a worker's time in a slot.
type attempt struct {
	Task    string `json:"task"`
	Message string `json:"message"`
	Base    string `json:"base"`
	Private bool   `json:"private,omitzero"`
	Resumed bool   `json:"resumed,omitzero"` // it began with an earlier attempt's work
	// Stamps are set while the worker is starting, so that those of a killed run are not saved as its work.
	Stamps []host.Stamp `json:"stamps,omitzero"`
}

// refName spells a task's id as git allows in a ref.
func refName(task string) string {
	if strings.Contains(task, "..") || strings.Trim(task, ".") != task || strings.HasSuffix(task, ".lock") {
		return strings.ReplaceAll(task, ".", "%2E")
	}
	return task
}

// Kept returns what names a task's last attempt: a ref or, in a private pool, a commit. It is "" if there is none.
func (p *Pool) Kept(ctx context.Context, task string) (string, error) {
	if p.Private {
		commit, _ := p.attempts.Load(task)
		kept, _ := commit.(string)
		return kept, nil
	}
	ref := AttemptRefs + refName(task)
	if commit, err := p.repo.Resolve(ctx, ref); commit == "" {
		return "", err
	}
	return ref, nil
}

// Unlanded returns the commits of a private pool's attempts that have not landed.
func (p *Pool) Unlanded() (commits []string) {
	for _, commit := range p.attempts.Range {
		commits = append(commits, commit.(string))
	}
	slices.Sort(commits)
	return commits
}

// keep holds on to an attempt's commit, and returns its name.
func (p *Pool) keep(ctx context.Context, a attempt, commit string) (string, error) {
	if a.Private {
		p.attempts.Store(a.Task, commit)
		return commit, p.repo.Keep(ctx, commit)
	}
	ref := AttemptRefs + refName(a.Task)
	_, err := p.repo.Shielded().Run(ctx, "update-ref", "--create-reflog", "-m", "castellan: attempt", ref, commit)
	return ref, err
}

// Forget drops the attempts of a task that has landed.
func (p *Pool) Forget(ctx context.Context, task string) error {
	if p.Private {
		p.attempts.Delete(task)
		return nil
	}
	_, err := p.repo.Shielded().Run(ctx, "update-ref", "-d", AttemptRefs+refName(task))
	return errors.Join(err, os.RemoveAll(p.progressFile(task)))
}

// Begin readies the slot for a worker: at tip, with the task's last attempt on top as
// uncommitted work. It returns the files in which the two conflict.
func (s *Slot) Begin(ctx context.Context, task, message, tip string) (conflicts []string, _ error) {
	if err := s.Reset(ctx, tip); err != nil {
		return nil, err
	}
	kept, err := s.pool.Kept(ctx, task)
	if err != nil {
		return nil, err
	}
	if kept != "" {
		if conflicts, err = s.restore(ctx, kept, tip); err != nil {
			return nil, err
		}
	}
	s.state.Unsaved = &attempt{Task: task, Message: message, Base: tip, Private: s.pool.Private, Resumed: kept != ""}
	return conflicts, s.store()
}

// Resumed reports whether Begin put an earlier attempt's work in the slot.
func (s *Slot) Resumed() bool { return s.state.Unsaved != nil && s.state.Unsaved.Resumed }

// ExpectStamps records what the worker will add to the slot's files as it starts. With no attempt begun, no file is saved anyway.
func (s *Slot) ExpectStamps(stamps []host.Stamp) error {
	if s.state.Unsaved == nil || len(stamps) == 0 {
		return nil
	}
	s.state.Unsaved.Stamps = stamps
	return s.store()
}

// Unstamp takes the expected stamps out. Save does so too.
func (s *Slot) Unstamp() error {
	a := s.state.Unsaved
	if a == nil || len(a.Stamps) == 0 {
		return nil
	}
	if err := host.Unstamp(a.Stamps); err != nil {
		return err
	}
	a.Stamps = nil
	return s.store()
}

func (s *Slot) restore(ctx context.Context, kept, tip string) (conflicts []string, _ error) {
	tree, conflicts, err := s.pool.repo.merge(ctx, Change{Base: kept + "^", Commit: kept}, tip)
	if err != nil {
		return nil, err
	}
	if _, err := s.git.Run(ctx, "read-tree", "--reset", "-u", tree); err != nil {
		return nil, err
	}
	left, err := s.marked(ctx, tip, tree) // an earlier attempt may have left some
	return slices.Compact(slices.Sorted(slices.Values(append(conflicts, left...)))), err
}

// recover saves the work of a run that was killed while a worker had the slot.
func (s *Slot) recover(ctx context.Context) error {
	if s.state.Unsaved == nil {
		if !s.state.Made { // a worktree that a kill left half made can keep git from listing any
			return s.remove()
		}
		return nil
	}
	if _, err := os.Stat(s.Dir); errors.Is(err, fs.ErrNotExist) {
		return s.remove()
	}
	if s.gitDir() == "" { // git cannot read it, as when the repository has been made anew
		aside := filepath.Join(s.pool.dir, fmt.Sprintf("unsaved-%s-%d", refName(s.state.Unsaved.Task), time.Now().Unix()))
		if err := os.Rename(s.Dir, aside); err != nil {
			return err
		}
		s.pool.Recovered(s.state.Unsaved.Task, aside)
		return s.remove()
	}
	saved, err := s.Save(ctx)
	if err != nil {
		return fmt.Errorf("%w; copy what you need from that folder, and delete it", err)
	}
	if len(saved.Files) > 0 {
		s.pool.Recovered(saved.Task, saved.Ref)
	}
	return nil
}

// HoldsWork reports whether a worker has begun on the slot at dir, and its work is not yet saved.
// What any other slot holds is left over, or is being checked.
func HoldsWork(dir string) bool {
	s := Slot{Dir: dir}
	return s.load() == nil && s.state.Unsaved != nil
}
