package client

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// splitLines is bufio.ScanLines without searching a long line again after each read.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

var errTooLong = fmt.Errorf("it sent a message over %d MiB", MaxMessage>>20)

var errMalformed = errors.New("its reply is not valid JSON-RPC; it may hold NaN, or an error with no numeric code")

// messageIn returns the message in a line of a child's output, or nil if the line is a log.
func messageIn(line []byte) jsonrpc.Message {
	start := bytes.IndexByte(line, '{') // a BOM or an unfinished log line may come first
	if start < 0 {
		return nil
	}
	alone := len(bytes.Trim(line[:start], " \t\uFEFF")) == 0
	msg, _ := jsonrpc.DecodeMessage(bytes.Clone(line[start:])) // the error would quote a piece of the line, too short to be masked
	switch msg := msg.(type) {
	case *jsonrpc.Response:
		if msg.Result != nil || msg.Error != nil {
			return msg
		}
	case *jsonrpc.Request:
		if alone { // or else it is a log of what the server received
			return msg
		}
	default:
		// A reply with Python's NaN, say, would otherwise leave its call to wait for the time-out.
		if id := repliesTo(line[start:]); alone && id.IsValid() {
			return &jsonrpc.Response{ID: id, Error: errMalformed}
		}
	}
	return nil
}

// repliesTo returns the request that a malformed message was meant to answer, if its readable start says so.
func repliesTo(data []byte) (id jsonrpc.ID) {
	in, has := jsontext.NewDecoder(bytes.NewBuffer(data), Lenient()), map[string]bool{}
	for _, err := in.ReadToken(); err == nil && in.PeekKind() == '"'; {
		token, readErr := in.ReadToken()
		if readErr != nil {
			break
		}
		name, number := token.String(), 0.0
		if has[name] = true; name != "id" {
			err = in.SkipValue()
		} else if err = json.UnmarshalDecode(in, &number); err == nil {
			id, err = jsonrpc.MakeID(number)
		}
	}
	if !has["jsonrpc"] || !has["result"] && !has["error"] {
		return jsonrpc.ID{}
	}
	return id
}
