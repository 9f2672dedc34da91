package host

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Stream says how to read what an agent prints as it works, which is a line of JSON for each event.
type Stream struct {
	// Costs is set if the agent reports what it has cost.
	Costs bool
	// Cumulative is set if its tokens and cost include the earlier turns of a resumed conversation.
	Cumulative bool

	read func(a *Account, line []byte) ([]Step, error)
}

// Read adds a line to the account, and returns the steps in it. It reports false for a line that is not an event.
func (s *Stream) Read(a *Account, line []byte) ([]Step, bool) {
	if jsontext.Value(line).Kind() != '{' {
		return nil, false
	}
	steps, err := s.read(a, line)
	return steps, err == nil
}

// An Account is what an agent has said of its own work so far.
type Account struct {
	Conversation string // the id by which it resumes
	Message      string // the last thing that it said
	Usage

	saying string // a message that is still arriving
}

// Usage is what an agent has used, as it reported that itself.
type Usage struct {
	Tokens Tokens   `json:"tokens,omitzero"`
	Cost   *float64 `json:"cost_usd,omitzero"` // nil if it reported none
	// Partial is set if it may have cost more than it has reported, as when it was stopped.
	Partial bool `json:"cost_partial,omitzero"`
}

// Tokens counts a model's tokens. Input includes Cached, and Output includes reasoning.
type Tokens struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

// Dollars returns the cost, or 0 if none was reported.
func (u Usage) Dollars() float64 { return *cmp.Or(u.Cost, new(0.0)) }

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	u.Tokens = Tokens{u.Tokens.Input + v.Tokens.Input, u.Tokens.Cached + v.Tokens.Cached, u.Tokens.Output + v.Tokens.Output}
	u.Partial = u.Partial || v.Partial
	if v.Cost != nil {
		u.Cost = new(u.Dollars() + *v.Cost)
	}
	return u
}

// Since returns what a running total has gained. A total that has fallen was started again, and is all new.
func (u Usage) Since(earlier Usage) Usage {
	if u.Tokens.Input < earlier.Tokens.Input || u.Dollars() < earlier.Dollars() {
		return u
	}
	u.Tokens = Tokens{u.Tokens.Input - earlier.Tokens.Input, u.Tokens.Cached - earlier.Tokens.Cached, u.Tokens.Output - earlier.Tokens.Output}
	if u.Cost != nil {
		u.Cost = new(*u.Cost - earlier.Dollars())
	}
	return u
}

// A StepKind is one of the things that an agent does.
type StepKind int

// The kinds of step.
const (
	Said     StepKind = iota // Text is its words
	Called                   // Text is what the tool is to act on
	Returned                 // Text is the tool's output
	Erred                    // Text is the agent's own complaint
)

// A Step is one thing that an agent did.
type Step struct {
	Kind StepKind
	Text string
	ID   string // pairs a call with its return

	Tool  string
	Edits []string  // the files that a call of an editing tool writes
	Began time.Time // of a call that is reported only once it has ended
}

// OnlyReads reports whether a call is of a tool that is known to write no file.
func (s Step) OnlyReads() bool {
	return slices.Contains([]string{"read", "glob", "grep", "read_file", "read_many_files", "grep_search", "list_directory"}, strings.ToLower(s.Tool))
}

// call returns the step for a call, whose input is named much alike in all agents.
func call(id, tool string, input jsontext.Value, edits bool) Step {
	var in struct {
		Command     string `json:"command"`
		Snake       string `json:"file_path"`
		Camel       string `json:"filePath"`
		Notebook    string `json:"notebook_path"`
		Pattern     string `json:"pattern"`
		Description string `json:"description"`
	}
	_ = decode(input, &in) // any other input is shown as it is
	file := cmp.Or(in.Snake, in.Camel, in.Notebook)
	s := Step{Kind: Called, ID: id, Tool: tool, Text: cmp.Or(in.Command, file, in.Pattern, in.Description, string(input))}
	if edits && file != "" {
		s.Edits = []string{file}
	}
	return s
}

// say takes a whole message into the account.
func (a *Account) say(text string) []Step {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	a.Message = text
	return []Step{{Kind: Said, Text: text}}
}

// contentText returns the text of a tool's result, which is a string or a list of blocks.
func contentText(content jsontext.Value) string {
	var blocks []struct {
		Text string `json:"text"`
	}
	if decode(content, &blocks) != nil {
		return textOf(content)
	}
	var texts []string
	for _, b := range blocks {
		texts = append(texts, b.Text)
	}
	return strings.Join(texts, "\n")
}
