package signin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"castellan/internal/gateway/config"
	"castellan/internal/proc"
	"castellan/internal/text"
	"castellan/trace"
)

const helperPatience, maxHelperOutput = 10 * time.Second, 64 << 10

var errSlowHelper = fmt.Errorf("its headersHelper took more than %v", helperPatience)

// runHelper runs the entry's headersHelper, which prints a JSON object of headers. a.mu is held.
func (a *Account) runHelper(ctx context.Context) (http.Header, error) {
	cmd := proc.Shell(a.launch.HeadersHelper)
	stdout, stderr := clipped{refuses: true}, clipped{}
	cmd.Dir, cmd.Stdout, cmd.Stderr = a.launch.Dir, &stdout, &stderr
	cmd.Env = a.launch.Environ()
	for _, prefix := range []string{"CASTELLAN", "CLAUDE_CODE"} { // so that a helper written for Claude Code works as it is
		cmd.Env = append(cmd.Env, prefix+"_MCP_SERVER_NAME="+a.name, prefix+"_MCP_SERVER_URL="+a.launch.URL)
	}
	child, err := proc.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("its headersHelper did not start: %w", err)
	}
	select {
	case <-child.Done():
	case <-ctx.Done():
		child.Stop(0)
		return nil, ctx.Err()
	case <-time.After(helperPatience):
		child.Stop(0)
		return nil, errSlowHelper
	}
	if len(stdout.data) > maxHelperOutput {
		return nil, fmt.Errorf("its headersHelper printed more than %d KiB", maxHelperOutput>>10)
	}
	if err := child.Wait(); err != nil {
		return nil, fmt.Errorf("its headersHelper failed (%w): %s", err, text.Line(text.Clip(a.launch.Mask(strings.TrimSpace(string(stderr.data))), 300)))
	}
	var printed map[string]config.Text
	if json.Unmarshal(bytes.TrimPrefix(stdout.data, []byte("\ufeff")), &printed) != nil { // the error would quote a secret
		return nil, errors.New(`its headersHelper must print one JSON object, such as {"Authorization": "Bearer TOKEN"}`)
	}
	header := http.Header{}
	for name, value := range printed {
		value := strings.TrimSpace(string(value))
		if header.Set(name, value); trace.Secret(name, value) || config.Opaque(value) {
			a.secrets.add(value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	return header, nil
}

// clipped keeps a helper's output up to one byte past the limit.
type clipped struct {
	data    []byte
	refuses bool // it then fails, which closes the helper's pipe
}

func (c *clipped) Write(p []byte) (int, error) {
	c.data = append(c.data, p[:min(len(p), maxHelperOutput+1-len(c.data))]...)
	if c.refuses && len(c.data) > maxHelperOutput {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}
