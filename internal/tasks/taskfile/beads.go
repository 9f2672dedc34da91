package taskfile

import (
	"slices"
	"strings"

	"castellan/internal/tasks"
)

// A bead is a line of `bd export`.
type bead struct {
	Kind         string `json:"_type"`
	ID           word   `json:"id"`
	Title        word   `json:"title"`
	Description  string `json:"description"`
	Design       string `json:"design"`
	Acceptance   string `json:"acceptance_criteria"`
	Notes        string `json:"notes"`
	Status       word   `json:"status"`
	Priority     word   `json:"priority"`
	Type         string `json:"issue_type"`
	Template     bool   `json:"is_template"`
	Ephemeral    bool   `json:"ephemeral"`
	Dependencies []struct {
		On   word   `json:"depends_on_id"`
		Type string `json:"type"`
	} `json:"dependencies"`
	Comments []struct {
		Author string `json:"author"`
		Text   string `json:"text"`
	} `json:"comments"`
	Others others `json:",embed"`

	line     int
	children []*bead
}

// isWork is false for the records that only group or describe work.
func (b *bead) isWork() bool {
	return b.Type != "epic" && !b.Template && !b.Ephemeral && b.Status != "pinned" && b.Status != "tombstone"
}

type beads map[word]*bead

func (f *File) readBeads(all []record) error {
	byID := beads{}
	var list []*bead
	for _, r := range all {
		if kind, err := decode[struct {
			Kind string `json:"_type"`
		}](r); err == nil && kind.Kind != "" && kind.Kind != "issue" {
			f.lose(kind.Kind, "left out, as not an issue")
			continue
		}
		b, err := decode[*bead](r)
		if err != nil {
			return err
		}
		b.line, b.Status, byID[b.ID], list = r.line, word(strings.ToLower(string(b.Status))), b, append(list, b)
	}
	for _, b := range list {
		for _, parent := range byID.parents(b) {
			parent.children = append(parent.children, b)
		}
	}
	for _, b := range list {
		if !b.isWork() {
			f.lose(string(b.ID), "left out, as an epic, a template or the like")
			continue
		}
		t := tasks.Task{ID: safeID(string(b.ID)), Title: string(b.Title), Body: paragraphs("", b.Description, "Design", b.Design, "Acceptance criteria", b.Acceptance, "Notes", b.Notes)}
		for _, c := range b.Comments {
			t.Body = paragraphs("", t.Body, "A comment by "+c.Author, c.Text)
		}
		var known bool
		if t.Priority, known = priorityOf(string(b.Priority)); !known && b.Priority != "" {
			return errorAt(b.line, "priority: expected 0 to 4")
		}
		if b.Status == "closed" {
			t.Status = tasks.Done
		} else if b.Status != "open" && b.Status != "" {
			f.lose(t.ID, "open here, though its status was "+string(b.Status))
		}
		for _, id := range byID.blockers(f, b, b, map[*bead]bool{}) {
			t.After = append(t.After, safeID(string(id)))
		}
		if err := f.countWaits(b.line, len(t.After)); err != nil {
			return err
		}
		f.ignore(b.Others, "created_at", "created_by", "updated_at", "closed_at", "close_reason", "content_hash", "source_repo", "dependency_count", "dependent_count", "comment_count")
		f.add(b.line, t, t.Title)
	}
	return nil
}

func (all beads) parents(b *bead) (parents []*bead) {
	for _, d := range b.Dependencies {
		if d.Type == "parent-child" && all[d.On] != nil {
			parents = append(parents, all[d.On])
		}
	}
	return parents
}

// blockers returns the work that task waits for on account of b, which is the task itself or an ancestor of it.
func (all beads) blockers(f *File, task, b *bead, seen map[*bead]bool) (ids []word) {
	if seen[b] {
		return nil
	}
	seen[b] = true
	for _, d := range b.Dependencies {
		switch on := all[d.On]; {
		case !slices.Contains([]string{"blocks", "conditional-blocks", "waits-for", ""}, d.Type): // a mere link
		case on == nil:
			ids = append(ids, d.On)
		case d.Type == "waits-for" || !on.isWork() && on.Status != "closed":
			ids = append(ids, workUnder(on, map[*bead]bool{})...)
		case on.isWork():
			ids = append(ids, d.On)
		}
		if d.Type == "conditional-blocks" {
			f.lose(string(task.ID), "meant to run only if its prerequisite fails, and here runs once that is done")
		}
	}
	if b != task { // a parent that waits for its own children does not make them wait for each other
		ids = slices.DeleteFunc(ids, func(id word) bool { return all.isUnder(all[id], b, map[*bead]bool{}) })
	}
	for _, parent := range all.parents(b) {
		ids = append(ids, all.blockers(f, task, parent, seen)...)
	}
	return slices.DeleteFunc(ids, func(id word) bool { return id == task.ID })
}

// isUnder reports whether b, which may be nil, descends from ancestor.
func (all beads) isUnder(b, ancestor *bead, seen map[*bead]bool) bool {
	if b == nil || seen[b] {
		return false
	}
	seen[b] = true
	return slices.ContainsFunc(all.parents(b), func(parent *bead) bool { return parent == ancestor || all.isUnder(parent, ancestor, seen) })
}

// workUnder returns the work among a bead's descendants.
func workUnder(b *bead, seen map[*bead]bool) (ids []word) {
	seen[b] = true
	for _, child := range b.children {
		if seen[child] {
			continue
		}
		if child.isWork() {
			ids = append(ids, child.ID)
		}
		ids = append(ids, workUnder(child, seen)...)
	}
	return ids
}
