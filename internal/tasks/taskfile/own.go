package taskfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"castellan/field"
	"castellan/internal/tasks"
	"castellan/internal/text"
)

// ownTask is a line of an export, as a person may also write it.
type ownTask struct {
	ID          word           `json:"id"`
	Title       word           `json:"title"`
	Body        string         `json:"body"`
	Description string         `json:"description"`
	Zones       words          `json:"zones"`
	After       words          `json:"after"`
	Priority    word           `json:"priority"`
	Status      word           `json:"status"`
	Agent       string         `json:"agent"`
	Attempts    word           `json:"attempts"`
	Commit      string         `json:"commit"`
	Ref         string         `json:"ref"`
	Author      string         `json:"author"`
	Pressure    word           `json:"pressure"`
	History     []tasks.Change `json:"history"`
	Others      others         `json:",embed"`
}

func (f *File) readOwn(all []record) error {
	for _, r := range all {
		o, err := decode[ownTask](r)
		if err != nil {
			return err
		}
		t, err := o.task()
		if err != nil {
			return lineError{r.line, err}
		}
		for name := range o.Others {
			if slices.Contains([]string{"dependencies", "depends_on", "dependsOn", "deps", "blocked_by", "blockedBy", "needs"}, name) { // ignoring it would start work early
				return errorAt(r.line, "%s: name the prerequisites in after", name)
			}
		}
		f.ignore(o.Others, "waits_for", "stage")
		if e := f.add(r.line, t, slices.Concat([]string{t.Title}, t.Zones)...); t.Status == tasks.Taken {
			f.lose(e.ID, "taken where it was exported, and open here")
		}
	}
	return nil
}

func (o ownTask) task() (t tasks.Task, err error) {
	t = tasks.Task{ID: string(o.ID), Title: string(o.Title), Body: o.Body, Zones: o.Zones.strings(), After: o.After.strings(),
		Status: strings.ToLower(string(o.Status)), Agent: o.Agent, Commit: o.Commit, Ref: o.Ref, Author: o.Author, History: o.History}
	if o.Description != "" {
		t.Body = paragraphs("", o.Description, "", o.Body)
	}
	var known bool
	if t.Priority, known = priorityOf(string(o.Priority)); !known && o.Priority != "" {
		return t, fmt.Errorf("priority: expected 0 (first) to %d, got %q", tasks.LastPriority, text.Clip(string(o.Priority), 40))
	}
	if t.Status == "open" { // whether it is ready follows from its prerequisites
		t.Status = ""
	} else if t.Status != "" && !slices.Contains(tasks.Statuses, t.Status) {
		return t, fmt.Errorf("status: expected one of %s; got %q", strings.Join(tasks.Statuses, ", "), text.Clip(t.Status, 40))
	}
	if t.Attempts, err = strconv.Atoi(cmp.Or(string(o.Attempts), "0")); err != nil || t.Attempts < 0 {
		return t, errors.New("attempts: expected 0 or more")
	}
	if t.Pressure, err = strconv.ParseFloat(cmp.Or(string(o.Pressure), "1"), 64); err != nil || !(t.Pressure > 0 && t.Pressure <= field.MaxAmount*field.MaxAmount) {
		return t, errors.New("pressure: expected a number above 0")
	}
	for _, name := range []string{t.Agent, t.Author} {
		if _, err := field.CleanName(cmp.Or(name, "nobody")); err != nil {
			return t, fmt.Errorf("agent or author: %w", err)
		}
	}
	return t, nil
}
