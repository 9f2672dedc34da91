package client

import (
	"bytes"
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A server asks for input in one of two ways. From 2026-07-28 its result holds the questions, and
// the request is repeated with the answers: see converse. Before that it sends requests: see serveQuestions.

// maxRounds limits how often a server may have a request repeated.
const maxRounds = 10

// CodeURLRequired refuses a request until the person has opened the URLs in the error's data.
const CodeURLRequired = mcp.CodeURLElicitationRequired

// rawAnswer and rawResult carry an answer through the SDK as the client wrote it.
type (
	rawAnswer struct {
		mcp.InputResponse
		stdjson.RawMessage
	}
	rawResult struct {
		mcp.ResultBase
		stdjson.RawMessage
	}
)

// converse repeats a request for as long as the server asks for that.
func (s *Session) converse(ctx context.Context, c *call) (jsontext.Value, error) {
	p := sdkParams{Params: c.Params}
	p.Meta = s.meta(c)
	for round := 0; ; round++ {
		result, err := s.round(ctx, c, p)
		if round > 0 && errors.Is(err, ErrNotSent) {
			err = io.EOF // an earlier round was sent
		}
		if urls := requiredURLs(err); len(urls) > 0 && !c.Caller.TakesURLError && round < maxRounds {
			answers, askErr := s.ask(ctx, c, urls)
			if askErr != nil || slices.ContainsFunc(slices.Collect(maps.Values(answers)), func(a jsontext.Value) bool { return !accepted(a) }) {
				return nil, cmp.Or(askErr, err)
			}
			continue
		}
		var more struct {
			Type      string              `json:"resultType"`
			Questions map[string]Question `json:"inputRequests"`
			State     string              `json:"requestState"`
		}
		if err != nil || !bytes.Contains(result, []byte(`"input_required"`)) || json.Unmarshal(result, &more, Lenient()) != nil || more.Type != "input_required" {
			return result, err
		}
		if round == maxRounds {
			return nil, fmt.Errorf("it still wanted more input after %d rounds", maxRounds)
		}
		answers, err := s.ask(ctx, c, more.Questions)
		if err != nil {
			return nil, err
		}
		p.State, p.Answers = more.State, mcp.InputResponseMap{}
		for key, answer := range answers {
			p.Answers[key] = rawAnswer{RawMessage: stdjson.RawMessage(answer)}
		}
	}
}

// requiredURLs returns the questions in error -32042.
func requiredURLs(err error) map[string]Question {
	refusal, ok := errors.AsType[*Refusal](err)
	var data struct {
		Elicitations []jsontext.Value `json:"elicitations"`
	}
	if !ok || refusal.Code != CodeURLRequired || json.Unmarshal(refusal.Data, &data, Lenient()) != nil {
		return nil
	}
	questions := map[string]Question{}
	for i, params := range data.Elicitations {
		questions[strconv.Itoa(i)] = Question{Elicit, params}
	}
	return questions
}

// ask gets the answers to questions about c. Castellan gives the roots itself, and the caller the rest.
func (s *Session) ask(ctx context.Context, c *call, questions map[string]Question) (map[string]jsontext.Value, error) {
	answers, relayed := map[string]jsontext.Value{}, map[string]Question{}
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		switch q := questions[key]; {
		case q.Method == listRoots && s.options.Launch.Root != "":
			answers[key] = roots(s.options.Launch.Root)
		case c.Caller.Can.allows(q):
			relayed[key] = q
		default:
			return nil, &Unanswerable{q}
		}
	}
	if len(relayed) == 0 {
		return answers, nil
	}
	c.restartTimer(+1)
	defer c.restartTimer(-1)
	given, err := c.Caller.Ask(ctx, relayed)
	if err != nil {
		return nil, fmt.Errorf("the client did not answer its question: %w", err)
	}
	for key, q := range relayed {
		answers[key] = withDefaults(given[key], q.elicitation())
	}
	return answers, nil
}

func roots(dir string) jsontext.Value {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
	data, _ := stdjson.Marshal(mcp.ListRootsResult{Roots: []*mcp.Root{{URI: uri.String(), Name: filepath.Base(dir)}}}) // only strings
	return data
}

// withDefaults fills the fields that an accepted form left out, as the official clients do.
func withDefaults(answer jsontext.Value, form elicitation) jsontext.Value {
	var a struct {
		Content map[string]jsontext.Value `json:"content"`
		Rest    jsontext.Value            `json:",embed"`
	}
	if len(form.Schema.Properties) == 0 || !accepted(answer) || json.Unmarshal(answer, &a, Lenient()) != nil {
		return answer
	}
	content := map[string]jsontext.Value{}
	for name, field := range form.Schema.Properties {
		if field.Default != nil {
			content[name] = field.Default
		}
	}
	maps.Copy(content, a.Content)
	a.Content = content
	filled, _ := json.Marshal(a, Lenient(), json.Deterministic(true)) // it was read from JSON
	return filled
}

// A received question is a server's request, as the transport saw it before the SDK.
type received struct {
	Question
	calls []*call // those that it may be about, the likeliest first
}

// receive keeps a server's request for serveQuestions. Only Streamable HTTP says which call it is about.
func (s *Session) receive(req *jsonrpc.Request, about *call) {
	r := received{Question{req.Method, s.redact(req.Params)}, []*call{about}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if about == nil {
		r.calls = s.callsInFlight()
	}
	s.received[req.ID] = r
}

// callsInFlight returns the requests that may need input, the latest first. s.mu is held.
func (s *Session) callsInFlight() (calls []*call) {
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(s.calls))) {
		if c := s.calls[number]; c.Method == "tools/call" || c.Method == "prompts/get" || c.Method == "resources/read" {
			calls = append(calls, c)
		}
	}
	return calls
}

// serveQuestions answers a server's requests for input in place of the SDK, whose types would drop members.
func (s *Session) serveQuestions(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		s.mu.Lock()
		r, ok := s.received[req.GetID()]
		delete(s.received, req.GetID())
		s.mu.Unlock()
		if !ok {
			return next(ctx, method, req)
		}
		answer, err := s.answer(ctx, r)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			return nil, &jsonrpc.Error{Code: refusal.Code, Message: refusal.Message, Data: stdjson.RawMessage(refusal.Data)}
		}
		if u, ok := errors.AsType[*Unanswerable](err); ok {
			for _, c := range r.calls {
				c.mu.Lock()
				c.unanswered = u
				c.mu.Unlock()
			}
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "nobody can answer " + method + " from here"}
		}
		return &rawResult{RawMessage: stdjson.RawMessage(answer)}, err
	}
}

// answer asks through the first call that is still there. All of a process's calls come from one
// client, so a wrong guess of the call still reaches the right person.
func (s *Session) answer(ctx context.Context, r received) (jsontext.Value, error) {
	if r.Method == listRoots && s.options.Launch.Root != "" {
		defer s.gaveRoots()
		return roots(s.options.Launch.Root), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, c := range r.calls {
		c.restartTimer(+1)
		defer c.restartTimer(-1)
	}
	go func() { // the question is withdrawn once every call that it may be about has ended
		for _, c := range r.calls {
			<-c.ended.Done()
		}
		cancel()
	}()
	for _, c := range r.calls {
		if answers, err := s.ask(ctx, c, map[string]Question{"input": r.Question}); !errors.Is(err, ErrCallEnded) {
			return answers["input"], err
		}
	}
	return nil, &Unanswerable{r.Question}
}
