package stdio

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/sourcegraph/jsonrpc2"

	"castellan/internal/text"
)

// lenient leaves repeated names and half characters to whoever reads that
// member, who can then say which it was in a reply that has the right id.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// An envelope is one JSON-RPC message, with its members as they were sent.
type envelope struct {
	Version jsontext.Value `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  jsontext.Value `json:"method"`
	Params  jsontext.Value `json:"params"`
	Result  jsontext.Value `json:"result"`
	Error   jsontext.Value `json:"error"`
}

// A message is a request, a response to one of ours, or the refusal of a bad one.
//
// jsonrpc2 would alter ids such as -1 and 1.0, so an ID here holds the id's
// raw text in Str, and in Num the number of its batch, if it came in one.
type message struct {
	request  jsonrpc2.Request
	response []byte
	refusal  *jsonrpc2.Error
}

func rpcError(code int64, format string, args ...any) *jsonrpc2.Error {
	return &jsonrpc2.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func refuse(id []byte, code int64, format string, args ...any) message {
	return message{request: jsonrpc2.Request{ID: jsonrpc2.ID{Str: string(id)}}, refusal: rpcError(code, format, args...)}
}

// parseLine returns the messages of a line, and whether they are a batch.
func parseLine(line []byte) (messages []message, batch bool) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	switch {
	case len(line) == 0:
		return nil, false
	case !utf8.Valid(line):
		return []message{refuse(nil, jsonrpc2.CodeParseError, "the line is not valid UTF-8")}, false
	case tooDeep(line):
		return []message{refuse(sniffID(line), jsonrpc2.CodeInvalidRequest, "the message nests more than %d deep", maxDepth)}, false
	case line[0] != '[' || !jsontext.Value(line).IsValid(lenient):
		return []message{parse(line)}, false
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(line), lenient)
	for _, _ = in.ReadToken(); in.PeekKind() != ']' && len(messages) <= maxBatch; { // the text is known to be valid
		member, _ := in.ReadValue()
		messages = append(messages, parse(bytes.Clone(member)))
	}
	if len(messages) == 0 || len(messages) > maxBatch {
		return []message{refuse(nil, jsonrpc2.CodeInvalidRequest, "a batch must have 1 to %d messages", maxBatch)}, false
	}
	return messages, true
}

func parse(data []byte) message {
	var e envelope
	err := json.Unmarshal(data, &e, lenient)
	if _, wrongShape := errors.AsType[*json.SemanticError](err); wrongShape && jsontext.Value(data).IsValid(lenient) {
		return refuse(nil, jsonrpc2.CodeInvalidRequest, "expected a JSON-RPC message, which is an object")
	} else if err != nil {
		return refuse(nil, jsonrpc2.CodeParseError, "the line is not JSON: %s", text.Clip(strings.TrimPrefix(err.Error(), "jsontext: "), 200))
	}
	m := message{request: jsonrpc2.Request{ID: jsonrpc2.ID{Str: string(e.ID)}, Notif: e.ID == nil}}
	switch {
	case e.Method == nil && (e.Result != nil || e.Error != nil):
		return message{response: data}
	case e.ID != nil && !validID(e.ID):
		return refuse(nil, jsonrpc2.CodeInvalidRequest, "id: expected a string or an integer")
	case e.Method.Kind() != '"' || json.Unmarshal(e.Method, &m.request.Method, lenient) != nil:
		return refuse(e.ID, jsonrpc2.CodeInvalidRequest, "method: expected a string")
	case string(e.Version) != `"2.0"`:
		return refuse(e.ID, jsonrpc2.CodeInvalidRequest, `jsonrpc: expected "2.0"`)
	}
	if e.Params == nil || e.Params.Kind() == 'n' {
		e.Params = jsontext.Value("{}")
	}
	m.request.Params = new(stdjson.RawMessage(e.Params))
	return m
}

func validID(id jsontext.Value) bool {
	if id.Kind() != '0' {
		return id.Kind() == '"'
	}
	n, err := strconv.ParseFloat(string(id), 64)
	return err == nil && n == math.Trunc(n)
}

// sniffID finds the id at the start of a line that is past a limit, so that its sender need not wait for a time-out.
func sniffID(line []byte) []byte {
	in := jsontext.NewDecoder(bytes.NewBuffer(line), lenient)
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	for in.PeekKind() == '"' {
		key, _ := in.ReadToken()
		isID := key.String() == "id"
		if value, err := in.ReadValue(); err != nil || isID && !validID(value) {
			break
		} else if isID {
			return value
		}
	}
	return nil
}
