package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// A client speaks MCP to a server of any make. It parses as little as it can, so that the time is the server's.
type client struct {
	*process
	in     *os.File
	out    *bufio.Reader
	lastID int
	start  time.Duration // from before the process was made, to its reply to initialize
}

// A call is a tool's full name, and its arguments as JSON.
type call struct{ tool, args string }

// own returns a call of one of Castellan's tools, with arguments formatted as by fmt.Sprintf.
func own(tool, args string, values ...any) call {
	return call{"castellan_" + tool, fmt.Sprintf(args, values...)}
}

// connect starts a server, and opens a session.
func (w *workspace) connect(program string, args ...string) *client {
	serverIn, in, err := os.Pipe()
	check(err)
	out, serverOut, err := os.Pipe()
	check(err)
	out.Fd() // makes reads block in the kernel, which wakes us sooner than Go's poller would
	cmd := w.command(program, args...)
	cmd.Stdin, cmd.Stdout = serverIn, serverOut
	began := time.Now()
	c := &client{process: w.spawn(cmd), in: in, out: bufio.NewReaderSize(out, 64<<10)}
	serverIn.Close()
	serverOut.Close()
	c.ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	c.start = time.Since(began)
	must(in.WriteString(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"))
	return c
}

// serve starts `castellan mcp`.
func (w *workspace) serve(flags ...string) *client {
	return w.connect(w.castellan, append([]string{"mcp"}, flags...)...)
}

// startLap times a server's start.
func (w *workspace) startLap(program string, args ...string) lap {
	return func() time.Duration {
		c := w.connect(program, args...)
		c.stop()
		return c.start
	}
}

func (c *client) request(method, params string) []byte {
	c.lastID++
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.lastID, method, params)
}

func (c *client) callRequest(k call) []byte {
	return c.request("tools/call", `{"name":"`+k.tool+`","arguments":`+k.args+`}`)
}

// receive returns the next reply, which must be a success: a refusal is often faster than the work.
func (c *client) receive() []byte {
	for {
		line, err := c.out.ReadBytes('\n')
		switch {
		case err != nil:
			fail("the server has gone: %.1000s", c.stop())
		case bytes.Contains(line, []byte(`"isError":true`)) || bytes.Contains(line, []byte(`"error":{`)):
			fail("a call failed: %.1000s", line)
		case bytes.Contains(line, []byte(`"result":`)): // and not a notification
			return line
		}
	}
}

func (c *client) ask(method, params string) []byte {
	must(c.in.Write(c.request(method, params)))
	return c.receive()
}

// time returns the round trip of a call.
func (c *client) time(k call) time.Duration { return c.timeExpecting(k, "") }

// granted is part of the reply to a claim that was won. Losing one is no error, and is quicker.
const granted = `"granted":true`

// timeExpecting returns the round trip of a call whose reply must contain a text.
func (c *client) timeExpecting(k call, part string) time.Duration {
	request := c.callRequest(k)
	began := time.Now()
	must(c.in.Write(request))
	reply := c.receive()
	took := time.Since(began)
	if !bytes.Contains(reply, []byte(part)) {
		fail("%s did not answer %s: %.1000s", k.tool, part, reply)
	}
	return took
}

// text returns what a model would be shown of a call's result.
func (c *client) text(k call) []byte {
	must(c.in.Write(c.callRequest(k)))
	reply := decode[struct {
		Result struct{ Content []struct{ Text string } }
	}](c.receive())
	return []byte(reply.Result.Content[0].Text)
}

// pour makes n calls without waiting for each reply, to fill a workspace.
func (c *client) pour(n int, next func() call) {
	const most = 20_000 // requests held in memory at once
	for ; n > 0; n -= most {
		var requests []byte
		for range min(n, most) {
			requests = append(requests, c.callRequest(next())...)
		}
		go c.in.Write(requests) //nolint:errcheck // if it fails, so does receive
		for range min(n, most) {
			c.receive()
		}
	}
}

func decode[T any](data []byte) (v T) {
	check(json.Unmarshal(data, &v))
	return v
}
