package episode

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/text"
)

const (
	maxObservation = 4 << 20
	// observedOutput is what is kept of the end of a worker's stdout: an observation, and the line breaks after it.
	observedOutput = maxObservation + 1024
	// What is kept of an observation's results, for the record and the node's next wake.
	maxResults = 256 << 10
)

// A ToolCall is one call from an observation, with its result.
type ToolCall struct {
	Tool   string         `json:"tool"`
	Error  string         `json:"error,omitzero"` // the code, if it failed
	Result jsontext.Value `json:"result,omitzero"`
}

// An observation is the JSON object that ends a worker's stdout.
type observation struct {
	Calls []struct {
		Tool      string         `json:"tool"`
		Args      jsontext.Value `json:"args"`
		Arguments jsontext.Value `json:"arguments"` // as MCP spells it
	} `json:"mcp_tools"`
}

// observe serves the calls in a worker's observation, in order, and remarks on what went wrong.
func (e *Engine) observe(ctx context.Context, s *activeWake, stdout *tail) (calls []ToolCall, remarks []string) {
	o, err := parseObservation(stdout.bytes(), stdout.dropped() > 0)
	switch {
	case err != nil:
		return nil, []string{"its observation was not served: " + err.Error()}
	case len(o.Calls) > 0 && !e.MCP && s.cli == nil:
		return nil, []string{fmt.Sprintf("skipped its %d mcp_tools calls; pass --mcp to serve them", len(o.Calls))}
	}
	room := maxResults
	for _, asked := range o.Calls {
		if ctx.Err() != nil {
			break
		}
		if asked.Args == nil {
			asked.Args = asked.Arguments
		}
		result := e.CallMCPTool(ctx, s.wake.Agent, asked.Tool, asked.Args)
		call := ToolCall{Tool: text.Clip(asked.Tool, 128)}
		if result.Err != nil {
			if call.Error = string(result.Err.Code); len(remarks) < 5 {
				remarks = append(remarks, fmt.Sprintf("%s: %v", call.Tool, result.Err))
			}
		}
		if len(result.Object) <= room {
			call.Result, room = result.Object, room-len(result.Object)
		}
		calls = append(calls, call)
	}
	return calls, remarks
}

// parseObservation reads the object that ends output. Output that ends otherwise has none,
// which is an error only if it looks as if one was meant.
func parseObservation(output []byte, cut bool) (o observation, _ error) {
	output = bytes.TrimRight(output, " \t\r\n")
	start := objectStart(output)
	switch {
	case start >= 0 && len(output)-start > maxObservation, start < 0 && cut && bytes.HasSuffix(output, []byte("}")):
		return o, errors.New("it is larger than 4 MiB")
	case start >= 0 && jsontext.Value(output[start:]).IsValid(jsontext.AllowDuplicateNames(true)):
		if err := json.Unmarshal(output[start:], &o); err != nil {
			return observation{}, fmt.Errorf(`expected {"mcp_tools":[{"tool":NAME,"args":{...}}]}: %s`, text.Clip(err.Error(), 200))
		}
		// A cut-off observation ends in one of its own entries, which asks for nothing.
		if o.Calls != nil || !bytes.Contains(output[bytes.LastIndexByte(output[:start], '\n')+1:start], []byte(`"mcp_tools"`)) {
			return o, nil
		}
	case !bytes.Contains(output, []byte(`"mcp_tools"`)):
		return o, nil
	}
	return o, errors.New("stdout mentions mcp_tools, but does not end in a valid JSON object")
}

// objectStart walks back from a closing brace at the end to its opening one, or returns -1.
func objectStart(output []byte) int {
	depth, quoted := 0, false
	for i := len(output) - 1; i >= 0 && output[len(output)-1] == '}'; i-- {
		switch c := output[i]; {
		case c == '"':
			if escapes := i - len(bytes.TrimRight(output[:i], `\`)); escapes%2 == 0 {
				quoted = !quoted
			}
		case c == '}' && !quoted:
			depth++
		case c == '{' && !quoted:
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}
