package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"castellan/internal/gateway/config"
	"castellan/internal/proc"
	"castellan/internal/text"
)

const (
	// exitGrace is how long a server gets to exit after its input ends, and again after SIGTERM.
	exitGrace = 500 * time.Millisecond
	// keptStderr is how much stderr is kept, and shownStderr how much is shown.
	// Secrets are masked in the former, so that none is cut in two and missed.
	keptStderr, shownStderr = 16 << 10, 600
)

// child is a server's process, as a transport. The methods that Session uses accept a nil child.
type child struct {
	launch  config.Launch
	process *proc.Child

	writing chan struct{} // holds a token while a line is being written
	stdin   *os.File

	messages chan jsonrpc.Message
	stopped  chan struct{} // nobody will read messages again
	stopOnce sync.Once
	broken   chan struct{} // a pipe has closed
	breaks   sync.Once
	tooLong  bool // set before broken is closed

	mu     sync.Mutex
	stderr []byte
}

// start runs the server.
func start(l config.Launch) (*child, error) {
	c := &child{
		launch: l, writing: make(chan struct{}, 1), messages: make(chan jsonrpc.Message),
		stopped: make(chan struct{}), broken: make(chan struct{}),
	}
	if info, err := os.Stat(l.Dir); l.Dir != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("its cwd %s is not a folder", l.Dir)
	}
	cmd := exec.Command(program(l), l.Args...)
	cmd.Dir, cmd.Stderr = l.Dir, c
	cmd.Env = l.Environ()
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err == nil {
		defer childOut.Close()
		cmd.Stdin, cmd.Stdout = childIn, childOut
		c.process, err = proc.Start(cmd)
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		if strings.Contains(l.Command, " ") && len(l.Args) == 0 {
			err = fmt.Errorf(`%w; "command" is the program alone, and the rest goes in "args"`, err)
		}
		return nil, errors.New(l.Mask(err.Error()))
	}
	c.stdin = stdin
	go c.read(stdout)
	go func() {
		// A daemon that left the process group could hold the pipe open for ever.
		<-c.process.Done()
		time.AfterFunc(exitGrace, func() { stdout.Close() })
	}()
	return c, nil
}

// program looks the command up in the entry's own PATH, if it has one.
func program(l config.Launch) string {
	if filepath.Base(l.Command) == l.Command {
		for _, dir := range filepath.SplitList(l.Env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, l.Command)); err == nil && filepath.IsAbs(dir) {
				return path
			}
		}
	}
	return l.Command
}

// read passes on the lines that are messages. Servers also print logs there.
func (c *child) read(stdout *os.File) {
	defer stdout.Close()
	lines := bufio.NewScanner(stdout)
	lines.Buffer(make([]byte, 64<<10), MaxMessage+len("\n"))
	lines.Split(splitLines())
	for lines.Scan() {
		msg := messageIn(lines.Bytes())
		if msg == nil {
			continue
		}
		select {
		case c.messages <- msg:
		case <-c.stopped:
		}
	}
	c.breaks.Do(func() {
		c.tooLong = errors.Is(lines.Err(), bufio.ErrTooLong)
		close(c.broken)
	})
	close(c.messages)
}

// send writes a line. It returns when ctx ends, even if the child has stopped reading, and a line once begun is finished.
func (c *child) send(ctx context.Context, line []byte) error {
	select {
	case c.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.stdin.SetWriteDeadline(time.Now()) // where pipes have no deadlines, the write just goes on
		close(interrupted)
	})
	n, err := c.stdin.Write(line)
	if !stop() {
		go func() {
			<-interrupted
			if _ = c.stdin.SetWriteDeadline(time.Time{}); n > 0 {
				_, _ = c.stdin.Write(line[n:]) // the next line meets any failure
			}
			<-c.writing
		}()
		return ctx.Err()
	}
	if <-c.writing; err != nil {
		c.breaks.Do(func() { close(c.broken) })
		return ErrNotSent
	}
	return nil
}

// Write keeps the end of the child's stderr.
func (c *child) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stderr = append(c.stderr, p...); len(c.stderr) > 2*keptStderr {
		c.stderr = append(c.stderr[:0], c.stderr[len(c.stderr)-keptStderr:]...)
	}
	return len(p), nil
}

func (c *child) stderrTail() string {
	if c == nil {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	tail := strings.TrimSpace(c.launch.Mask(string(c.stderr)))
	if len(tail) > shownStderr {
		tail = "…" + tail[len(tail)-shownStderr:]
	}
	return text.Block(strings.ToValidUTF8(tail, ""))
}

// gone reports whether the child can no longer be spoken to.
func (c *child) gone() bool {
	if c == nil {
		return false
	}
	select {
	case <-c.broken:
		return true
	default:
		return false
	}
}

// exitReason says how a child that is gone ended. It waits, so that the last of stderr is in.
func (c *child) exitReason() string {
	c.stop(exitGrace)
	if c.tooLong {
		return errTooLong.Error()
	}
	if err := c.process.Wait(); err != nil {
		return fmt.Sprintf("it ended (%v)", err)
	}
	return "it exited"
}

// stop ends the child's input, gives it patience to exit, and then ends all its processes.
func (c *child) stop(patience time.Duration) {
	if c == nil {
		return
	}
	c.stopOnce.Do(func() {
		close(c.stopped)
		c.stdin.Close()
		select {
		case <-c.process.Done():
		case <-time.After(patience):
			c.process.Stop(exitGrace)
		}
	})
}

// Connect may be called again after a handshake has failed: closing a connection leaves the child running.
func (c *child) Connect(context.Context) (mcp.Connection, error) {
	closed := make(chan struct{})
	return &pipe{c, closed, sync.OnceFunc(func() { close(closed) })}, nil
}

type pipe struct {
	child  *child
	closed <-chan struct{}
	close  func()
}

func (p *pipe) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg, ok := <-p.child.messages:
		if ok {
			return msg, nil
		}
	case <-p.closed:
	}
	return nil, io.EOF
}

func (p *pipe) Write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	return p.child.send(ctx, append(data, '\n'))
}

func (p *pipe) Close() error      { p.close(); return nil }
func (p *pipe) SessionID() string { return "" }
