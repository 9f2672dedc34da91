package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os/exec"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/fault"
)

// A client is a `castellan mcp` process, spoken to with bare requests. One goroutine may use it at a time.
type client struct {
	project
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr *bytes.Buffer // to be read only after the process has ended
	lastID int
}

// An rpcReply is one line from a server.
type rpcReply struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Result jsontext.Value `json:"result"`
	Error  *struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// serve starts `castellan mcp` with these flags.
func (p project) serve(flags ...string) *client {
	p.Helper()
	return p.connect(p.command("castellan", append([]string{"mcp"}, flags...)...))
}

// connect starts a command whose streams are a server's.
func (p project) connect(cmd *exec.Cmd) *client {
	p.Helper()
	c := &client{project: p, cmd: cmd, stderr: &bytes.Buffer{}}
	out, err := c.cmd.StdoutPipe()
	p.must(err)
	c.in, err = c.cmd.StdinPipe()
	p.must(err)
	c.out, c.cmd.Stderr = bufio.NewReader(out), c.stderr
	p.must(c.cmd.Start())
	p.Cleanup(c.kill)
	return c
}

// kill ends the server with SIGKILL, and waits for it.
func (c *client) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

// toolCall returns the line that calls a tool, whose name is given without its prefix.
func toolCall(id int, tool, args string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"castellan_%s","arguments":%s}}`+"\n", id, tool, args)
}

// send starts a call, with its arguments formatted as by fmt.Sprintf.
func (c *client) send(tool, args string, values ...any) error {
	c.lastID++
	_, err := io.WriteString(c.in, toolCall(c.lastID, tool, fmt.Sprintf(args, values...)))
	return err
}

// receive returns the next reply. It fails only if the server has gone.
func (c *client) receive() (r rpcReply, err error) {
	line, err := c.out.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &r)
	}
	return r, err
}

// outcome splits a bare reply into the tool's object and its failure.
func outcome[T any](r rpcReply) (v T, _ *fault.Error) {
	var failed struct {
		Error *fault.Error `json:"error"`
	}
	if r.Error != nil {
		return v, fault.New(fault.Internal, "JSON-RPC error %d: %s", r.Error.Code, r.Error.Message)
	}
	if err := json.Unmarshal(r.Result, &failed); err != nil || failed.Error != nil {
		return v, cmp.Or(failed.Error, fault.New(fault.Internal, "%v", err))
	}
	if err := json.Unmarshal(r.Result, &v); err != nil {
		return v, fault.As(err, fault.Internal)
	}
	return v, nil
}

// attempt calls a tool. It is safe in any goroutine, and reports a dead server as a failure.
func attempt[T any](c *client, tool, args string, values ...any) (v T, _ *fault.Error) {
	if err := c.send(tool, args, values...); err != nil {
		return v, fault.As(err, gone)
	}
	r, err := c.receive()
	if err != nil {
		return v, fault.As(err, gone)
	}
	return outcome[T](r)
}

// gone is attempt's code for a server that did not answer.
const gone fault.Code = "gone"

// call calls a tool that must succeed.
func call[T any](c *client, tool, args string, values ...any) T {
	c.Helper()
	v, err := attempt[T](c, tool, args, values...)
	if err != nil {
		c.Fatalf("%s %s: %v", tool, fmt.Sprintf(args, values...), err)
	}
	return v
}

// refused calls a tool that must fail with this code.
func (c *client) refused(code fault.Code, tool, args string, values ...any) fault.Error {
	c.Helper()
	v, err := attempt[jsontext.Value](c, tool, args, values...)
	if err == nil || err.Code != code {
		c.Fatalf("%s %s: got %s %v, want %s", tool, fmt.Sprintf(args, values...), v, err, code)
	}
	return *err
}
