package hook

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/git"
	"castellan/internal/host"
	"castellan/internal/presence"
	"castellan/internal/signals"
	"castellan/internal/workspace"
	"castellan/trace"
)

// A trespass is what a command has changed in one other agent's claims.
type trespass struct {
	holder string
	zones  []string
}

// A lookout is what the store says of where to look for a finished command's changes, besides the files that it names.
type lookout struct {
	marked  []string      // as edited; git does not list a file whose changes have been undone
	guarded []field.Scope // where a change is a trespass, if HEAD has moved
}

// prepare reads what notice needs of the store. An agent that is alone gets no lookout, and so runs no git.
func (c *command) prepare(conv *presence.Conversation, s *site) {
	if c.ReadOnly {
		return
	}
	if s.began = c.run.Began; s.began.IsZero() { // no hook ran before the command
		s.began = conv.LastHeard()
	}
	if s.began.IsZero() || !within(s.ws.Checkout, c.run.Dir) || conv.Alone() {
		return
	}
	s.lookout = &lookout{marked: signals.Leading(conv.Tx(), field.Editing, maxFiles)}
	if moved, err := workspace.ChangeTime(filepath.Join(workspace.GitDirOf(s.ws.Checkout), "logs", "HEAD")); err == nil && !moved.Before(s.began) {
		s.lookout.guarded = guardedScopes(conv, field.Top)
	}
}

// notice works out which files at a site a finished command has changed, and leaves them in the site's zones.
// A file counts if it changed while the command ran, and nothing says that another agent changed it.
func (c *command) notice(ctx context.Context, s *site) error {
	named, changes := s.zones, map[string]time.Time{}
	for _, zone := range named {
		if at, _ := changedAt(filepath.Join(s.ws.Checkout, zone)); !at.Before(s.began) {
			changes[zone] = at
		}
	}
	var unlisted []string // these count only if they held another's edit, which the command may have undone
	if s.lookout != nil {
		listed := s.listedByGit(ctx)
		maps.Copy(changes, s.changedSince(s.began, slices.Concat(listed, s.lookout.marked)))
		unlisted = slices.DeleteFunc(s.lookout.marked, func(zone string) bool { return changes[zone].IsZero() || slices.Contains(listed, zone) })
	}
	if s.zones = nil; len(changes) == 0 {
		return nil
	}
	running := presence.Commands(s.ws)
	return presence.Look(ctx, s.session.Session, c.visit, func(conv *presence.Conversation) {
		var free []string
		for _, zone := range slices.Sorted(maps.Keys(changes)) {
			at, holder, edits := changes[zone], binder(conv, zone), conv.Edits(zone, whileMarked)
			theirs := slices.ContainsFunc(edits, func(e field.Share) bool { return e.At.After(at) }) ||
				slices.ContainsFunc(running, func(other presence.Command) bool {
					return !slices.Contains(other.Names, conv.Name()) && !other.Began.After(at) &&
						(slices.Contains(other.Names, holder) || slices.Contains(other.Files, filepath.Join(s.ws.Checkout, zone)))
				})
			switch {
			case !slices.Contains(named, zone) && (theirs || len(edits) == 0 && slices.Contains(unlisted, zone)):
			case holder == "":
				free = append(free, zone)
			default:
				s.zones = append(s.zones, zone)
				s.trespass(holder, zone)
			}
			if len(s.zones) == maxFiles || len(free) == 10*maxFiles {
				break
			}
		}
		s.zones = append(s.zones, free[:min(len(free), maxFiles-len(s.zones))]...)
	})
}

// binder returns the agent whose claim keeps the conversation out of a file, or "".
func binder(conv *presence.Conversation, zone string) string {
	for _, hold := range conv.HoldsHere(zone) {
		if hold.Standing == presence.Binding {
			return hold.Agent
		}
	}
	return ""
}

func (s *site) trespass(holder, zone string) {
	i := slices.IndexFunc(s.trespasses, func(t trespass) bool { return t.holder == holder })
	if i < 0 {
		i, s.trespasses = len(s.trespasses), append(s.trespasses, trespass{holder: holder})
	}
	s.trespasses[i].zones = append(s.trespasses[i].zones, zone)
}

// listedByGit returns the files that `git status` lists here and in submodules, and the guarded ones that differ between HEAD
// and where it was when the command began, as after a pull or a change of branch. If git fails or is too slow, they go unnoticed.
func (s *site) listedByGit(ctx context.Context) (files []string) {
	if s.ws.GitDir == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gitWait)
	defer cancel()
	if len(s.lookout.guarded) > 0 {
		edits, _ := git.Repo{Dir: s.ws.Checkout}.Diff(ctx, []string{fmt.Sprintf("HEAD@{%d}", s.began.Unix()-1), "HEAD"}, nil) // the log counts whole seconds
		files = coveredBy(s.lookout.guarded, each(edits, func(e git.Edit) string { return e.Path }))
	}
	for _, dir := range append([]string{s.ws.Checkout}, submodules(ctx, s.ws.Checkout)...) {
		status, _ := git.Repo{Dir: dir}.Status(ctx, nil)
		below, _ := filepath.Rel(s.ws.Checkout, dir)
		for _, e := range status.Edits {
			files = append(files, filepath.ToSlash(filepath.Join(below, e.Path)))
		}
	}
	return files
}

// changedSince returns when each of the candidates changed, of those that have since a time.
// A missing file has no time of its own, so those that were missing last time are remembered.
func (s *site) changedSince(began time.Time, candidates []string) map[string]time.Time {
	record := filepath.Join(s.ws.StoreDir, "missing-"+digest(s.ws.Checkout))
	before, _ := os.ReadFile(record)
	wasMissing := map[string]bool{}
	for name := range strings.SplitSeq(string(before), "\x00") {
		wasMissing[name] = true
	}
	changes := map[string]time.Time{}
	var missing []string
	for _, name := range candidates {
		at, there := changedAt(filepath.Join(s.ws.Checkout, name))
		if !there {
			missing = append(missing, name)
		}
		if !at.Before(began) && (there || !wasMissing[name]) {
			if zone, err := s.ws.Zone(name); err == nil && s.ws.Kind(zone) != field.Folder {
				changes[zone] = at
			}
		}
	}
	if now := strings.Join(missing, "\x00"); now != string(before) {
		_ = os.WriteFile(record, []byte(now), 0o600) // without it, an old deletion may be marked again
	}
	return changes
}

// changedAt returns when a file last changed, or if it is not there, when the nearest folder above it did.
func changedAt(file string) (at time.Time, there bool) {
	for there = true; ; file, there = filepath.Dir(file), false {
		if at, err := workspace.ChangeTime(file); err == nil || file == filepath.Dir(file) {
			return at, there
		}
	}
}

// tellTrespasses returns what the agent should hear of the claims that its command has changed files in,
// and the notes that tell their holders. Where the reply takes no context, the agent gets a note too.
func (s *site) tellTrespasses(e host.Event, agent string) (lines []string, notes []mark) {
	for _, t := range s.trespasses {
		files := few(each(t.zones, plain))
		line := fmt.Sprintf("Castellan: %s, claimed by %s, changed while your command ran. The holder has been told. If your command did that, "+
			"make no more changes there, and do not undo it with git, which would undo their work too. Leave a note on the zone agent/%[2]s that says what you did.",
			files, plain(t.holder))
		notes = append(notes, mark{Zone: signals.MailZone + t.holder, Signal: "note", Note: fmt.Sprintf(
			"%s, which you have claimed, changed while %s ran this command. Read it again before you go on: %s", files, agent, trace.Excerpt(e.Command, briefNote))})
		if e.TakesContext {
			lines = append(lines, line)
		} else {
			notes = append(notes, mark{Zone: signals.MailZone + agent, Signal: "note", Note: line})
		}
	}
	return lines, notes
}
