package host

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

func opencodeStream() *Stream { return &Stream{Costs: true, read: readOpencode} }

func opencodeStreamFlags(job Job) []string {
	if job.Resume != "" {
		return []string{"--format", "json", "--session", job.Resume}
	}
	return []string{"--format", "json"}
}

type opencodePart struct {
	Text  string `json:"text"`
	Tool  string `json:"tool"`
	ID    string `json:"callID"`
	State struct {
		Input  jsontext.Value `json:"input"`
		Output string         `json:"output"`
		Error  string         `json:"error"`
		Time   struct {
			Start int64 `json:"start"`
		} `json:"time"`
	} `json:"state"`
	Cost   *float64 `json:"cost"`
	Tokens struct {
		Input     int64 `json:"input"`
		Output    int64 `json:"output"`
		Reasoning int64 `json:"reasoning"`
		Cache     struct {
			Read  int64 `json:"read"`
			Write int64 `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

func readOpencode(a *Account, line []byte) ([]Step, error) {
	var e struct {
		Type    string       `json:"type"`
		Session string       `json:"sessionID"`
		Part    opencodePart `json:"part"`
		Error   struct {
			Name string    `json:"name"`
			Data complaint `json:"data"`
		} `json:"error"`
	}
	if err := decode(line, &e); err != nil {
		return nil, err
	}
	switch p := e.Part; e.Type {
	case "step_start":
		a.Conversation = e.Session
	case "text":
		return a.say(p.Text), nil
	case "tool_use":
		a.Partial = a.Partial || p.Tool == "task" // a subagent's steps are not in the stream
		called := call(p.ID, p.Tool, p.State.Input, among(p.Tool, "write|edit"))
		called.Began = time.UnixMilli(p.State.Time.Start)
		return []Step{called, {Kind: Returned, ID: p.ID, Text: cmp.Or(p.State.Error, p.State.Output)}}, nil
	case "step_finish":
		t := p.Tokens
		a.Usage = a.Plus(Usage{Tokens: Tokens{t.Input + t.Cache.Read + t.Cache.Write, t.Cache.Read, t.Output + t.Reasoning}, Cost: p.Cost})
	case "error":
		return []Step{{Kind: Erred, Text: cmp.Or(e.Error.Data.Message, e.Error.Name)}}, nil
	}
	return nil, nil
}
