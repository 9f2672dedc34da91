package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"castellan/internal/text"
	"castellan/registry"
)

// A lineEditor reads the console's lines from a terminal, which is raw only meanwhile.
type lineEditor struct {
	*console
	terminal *term.Terminal
	stdin    *os.File
	cooked   *term.State
}

// newLineEditor returns nil unless a person is at a terminal.
func newLineEditor(c *console) *lineEditor {
	stdin, _ := c.in.(*os.File)
	stdout, _ := c.out.(*os.File)
	cooked, err := term.GetState(int(stdin.Fd()))
	if err != nil || !isTerminal(stdout) {
		return nil
	}
	e := &lineEditor{console: c, stdin: stdin, cooked: cooked}
	e.terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys{stdin}, stdout}, "castellan> ")
	e.terminal.AutoCompleteCallback = e.complete
	e.terminal.History = readHistory(c.session.Gateway.Files().UserDir)
	return e
}

// keys makes Ctrl-C clear the line, as in a shell. The terminal package would end the input.
type keys struct{ io.Reader }

func (k keys) Read(p []byte) (int, error) {
	const ctrlC, ctrlE, ctrlU = "\x03", "\x05", "\x15"
	n, err := k.Reader.Read(p[:(len(p)+1)/2])
	return copy(p, bytes.ReplaceAll(p[:n], []byte(ctrlC), []byte(ctrlE+ctrlU))), err
}

func (e *lineEditor) readLine() (string, error) {
	if _, err := term.MakeRaw(int(e.stdin.Fd())); err != nil {
		return "", err
	}
	defer e.restore()
	if width, height, err := term.GetSize(int(e.out.(*os.File).Fd())); err == nil && width > 0 {
		_ = e.terminal.SetSize(width, height) // a failure to write shows in ReadLine
	}
	line, err := e.terminal.ReadLine()
	if errors.Is(err, io.EOF) {
		fmt.Fprint(e.out, "\r\n")
	}
	return line, err
}

func (e *lineEditor) restore() { _ = term.Restore(int(e.stdin.Fd()), e.cooked) }

// complete extends the word before the cursor as far as its choices agree, or else shows them.
func (e *lineEditor) complete(line string, at int, key rune) (string, int, bool) {
	if key != '\t' {
		return "", 0, false
	}
	start := strings.LastIndexByte(line[:at], ' ') + 1
	word := line[start:at]
	choices := slices.DeleteFunc(e.choices(strings.Fields(line[:start]), word), func(c string) bool { return !strings.HasPrefix(c, word) })
	if len(choices) == 0 {
		return line, at, true
	}
	slices.Sort(choices)
	common := choices[0]
	for !strings.HasPrefix(choices[len(choices)-1], common) {
		common = common[:len(common)-1]
	}
	if common = strings.ToValidUTF8(common, ""); len(choices) == 1 && !strings.HasSuffix(common, "=") {
		common += " "
	} else if common == word {
		fmt.Fprintln(e.terminal, text.Line(some(choices, 40)))
	}
	return line[:start] + text.Line(common) + line[at:], start + len(text.Line(common)), true
}

// choices returns what can follow the words so far.
func (c *console) choices(before []string, word string) (choices []string) {
	ctx := context.Background()
	switch {
	case len(before) == 0 && strings.HasPrefix(word, "/"):
		return []string{"/help", "/mcp", "/quit", "/tools"}
	case len(before) == 0 || len(before) == 1 && before[0] == "/tools":
		found, _ := ask[registry.Discovery](ctx, c.session, "discover_tools", map[string]int{"limit": allTools}) // or no choices
		for _, tools := range found.Domains {
			for _, t := range tools {
				if strings.HasPrefix(word, "cas") {
					choices = append(choices, t.Name)
				} else {
					choices = append(choices, strings.TrimPrefix(t.Name, registry.Prefix))
				}
			}
		}
	case before[0] == "/mcp":
		cmd, args, _ := c.commands().Find(append([]string{"mcp"}, before[1:]...))
		for _, verb := range cmd.Commands() {
			choices = append(choices, verb.Name())
		}
		if cmd.ValidArgsFunction != nil {
			choices, _ = cmd.ValidArgsFunction(cmd, args, word)
		}
		return append(choices, cmd.ValidArgs...)
	default:
		d, _ := ask[struct {
			Input struct {
				Properties map[string]jsontext.Value `json:"properties"`
			} `json:"input_schema"`
		}](ctx, c.session, "describe_tool", map[string]string{"name": before[0]})
		for name := range maps.Keys(d.Input.Properties) {
			choices = append(choices, name+"=")
		}
	}
	return choices
}
