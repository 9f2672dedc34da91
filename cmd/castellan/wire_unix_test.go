//go:build unix

package main

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"castellan/internal/board"
	"castellan/internal/fault"
)

func TestSignalEndsServerCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			p := newProject(t)
			c := p.serve()
			p.must(c.send("wait_signal", `{"signal":"never","timeout_seconds":600}`))
			call[board.Grant](c, "claim_zone", `{"zones":["src"]}`) // its reply shows that the wait is in flight
			p.must(c.cmd.Process.Signal(signal))

			last, err := c.receive()
			p.must(err)
			if _, failure := outcome[board.Waking](last); failure == nil || failure.Code != fault.Cancelled {
				t.Errorf("the wait got %s", last.Result)
			}
			if err := c.cmd.Wait(); err != nil || c.stderr.Len() > 0 {
				t.Errorf("exit: %v\n%s", err, c.stderr)
			}
			if !call[board.Grant](p.serve(), "claim_zone", `{"zones":["src"]}`).Granted {
				t.Error("the claim outlived its server")
			}
		})
	}
}

func TestClientThatStopsReading(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	deaf, other := p.serve(), p.serve()
	// Each reply repeats its id, so this one is far more than a pipe holds.
	request := strings.Replace(toolCall(0, "deposit_signal", `{"zone":"grid","signal":"task"}`), `"id":0`, `"id":"`+strings.Repeat("x", 4<<20)+`"`, 1)
	_, err := io.WriteString(deaf.in, request)
	p.must(err)
	_, err = deaf.out.ReadByte()
	p.must(err)

	if got := call[board.Receipt](other, "deposit_signal", `{"zone":"grid","signal":"task"}`); got.Strength != 2 {
		t.Errorf("beside a stuck server, got %+v", got)
	}
	p.must(deaf.cmd.Process.Signal(syscall.SIGTERM))
	if err := deaf.cmd.Wait(); err != nil {
		t.Errorf("exit: %v\n%s", err, deaf.stderr)
	}
}

func TestClientThatClosesItsEar(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	cmd := p.command("castellan", "mcp")
	in, err := cmd.StdinPipe()
	p.must(err)
	out, err := cmd.StdoutPipe()
	p.must(err)
	p.must(cmd.Start())
	p.must(out.Close())
	_, err = io.WriteString(in, toolCall(1, "wait_signal", `{"timeout_seconds":600}`)+toolCall(2, "read_field", "{}"))
	p.must(err)
	p.must(cmd.Wait())
}
