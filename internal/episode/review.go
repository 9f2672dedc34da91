package episode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/internal/land"
	"castellan/internal/tasks"
	"castellan/internal/text"
	"castellan/trace"
)

// reviewSignal is what a reviewer is told woke it.
const reviewSignal = "review"

// approval, as the last line of an agent's answer, approves a change as a release with the outcome done does.
const approval = "APPROVED"

// reviewByCommand runs the review command in the worker's slot, with the brief and the diff on stdin. It runs off the loop.
func (e *Engine) reviewByCommand(ctx context.Context, s *activeWake) (*land.Feedback, error) {
	l, a, change := e.slots, s.assignment, s.left.Change
	e.post(func() { e.inReview(a) })
	b := e.brief(ctx, s)
	patch, err := l.repo.Patch(ctx, change)
	if err = cmp.Or(err, ignoreSetup(s.slot.Reset(ctx, change.Commit))); err != nil {
		return nil, err
	}
	b.Signal, b.Diff, b.Feedback = reviewSignal, patch, nil
	stdin, _ := json.Marshal(b, jsontext.AllowInvalidUTF8(true)) // a brief always marshals
	argv := e.findProgram(l.reviewer.Command, s.dir)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin = s.dir, bytes.NewReader(append(stdin, '\n'))
	cmd.Env = append(e.workerEnvironment(s, b), "CASTELLAN_BASE="+change.Base)
	log, output := e.openLog(fmt.Sprintf("review-%d.log", s.wake.N)), &ends{limit: maxFeedback - markRoom}
	cmd.Stdout = io.MultiWriter(log, output)
	cmd.Stderr = cmd.Stdout
	x := await(ctx, startPlain, cmd)
	log.close()
	switch {
	case x.unstarted != nil:
		return nil, fmt.Errorf("the review command under [land] cannot start: %w", x.unstarted)
	case x.code == 0:
		return nil, nil
	}
	return rejection(cmp.Or(strings.TrimSpace(output.String()), "the reviewer gave no reason ("+x.String()+")"), change), nil
}

func (e *Engine) inReview(a *assignment) {
	e.reportProgress(a, tasks.Progress{Stage: new(stageReview)})
	e.note("task", "%s is in review", a)
}

func rejection(reason string, c land.Change) *land.Feedback {
	return &land.Feedback{Kind: land.Review, Text: text.Block(trace.Excerpt(reason, maxFeedback)), Files: c.Files}
}

// wakeReviewer wakes the agent that reviews a change. It holds a name of its own, which it releases with its verdict.
func (e *Engine) wakeReviewer(ctx, work context.Context, a *assignment) (err error) {
	node := field.Node{Name: reviewSignal}
	s := &activeWake{role: reviewing, worker: e.slots.reviewer, assignment: a}
	s.wake = Wake{Node: node.Name, Signal: reviewSignal, Agent: e.nextAgent(node), Why: "its change needs approval"}
	s.wake.Zone = tasks.ReviewZone(s.wake.Agent)
	if a.task != nil {
		s.wake.Task = a.key
	}
	if s.wakeClaim, err = e.claim(ctx, field.Wake{Node: node, Cell: field.Cell{Zone: s.wake.Zone}}, s.wake.Agent); err != nil {
		return err
	} else if s.Token == 0 {
		return errors.New("no reviewer can start, as someone has claimed everything")
	}
	if e.equip(ctx, s, a.progress.Slot) {
		e.inReview(a)
		e.launch(work, s)
	}
	return nil
}

// reviewed acts on a reviewer's wake.
func (e *Engine) reviewed(s *activeWake) {
	a, w := s.assignment, &e.record.Wakes[s.wake.N-1]
	if w.Outcome == stopped {
		e.endAssignment(a, stopped, w.Detail)
	} else if reason := s.report.objection(); reason != "" {
		e.sendBack(a, rejection(reason, a.change), true)
	} else {
		e.submit(a)
	}
}

// objection returns why a reviewer's report is no approval, or "" if it is one.
func (r report) objection() string {
	answer := strings.TrimSpace(cmp.Or(r.said.Message, r.lastLine))
	last := strings.Trim(answer[strings.LastIndexByte(answer, '\n')+1:], " *_`.")
	switch said := r.verdict.Outcome; {
	case said != "" && said != field.Done:
		return cmp.Or(r.verdict.Note, answer, "the reviewer gave no reason")
	case r.code != 0 || r.stopped != nil:
		return "the reviewer did not finish: " + r.String()
	case said == field.Done || last == approval:
		return ""
	}
	return strings.TrimSuffix("the reviewer did not approve: "+answer, ": ")
}

// interpreters take a script as their first argument.
var interpreters = []string{"sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl", "php", "pwsh"}

// scriptOf returns the file of the checkout that a command runs, or "".
func scriptOf(command []string) string {
	var script string
	switch {
	case len(command) > 1 && slices.Contains(interpreters, filepath.Base(command[0])):
		script = command[1]
	case len(command) > 0 && filepath.Base(command[0]) != command[0]:
		script = command[0]
	}
	if !filepath.IsLocal(script) {
		return ""
	}
	return filepath.ToSlash(filepath.Clean(script))
}
