// Package fake is an MCP server for tests, which misbehaves as its arguments say.
// It writes its own JSON, so that it can send what no SDK would.
package fake

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type request struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Name      string         `json:"name"`
		URI       string         `json:"uri"`
		Cursor    string         `json:"cursor"`
		State     string         `json:"requestState"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      struct {
			Token jsontext.Value `json:"progressToken"`
		} `json:"_meta"`
	} `json:"params"`
}

type server struct {
	quirk        string
	instructions []byte
	tools        []string // definitions
	log          *os.File
}

// Main serves the legacy protocol on stdio. What a tool does depends on its name: see call.
func Main(args []string) {
	flags := flag.NewFlagSet("fake", flag.ExitOnError)
	var s server
	flags.StringVar(&s.quirk, "quirk", "", "mute, dies, noisy, ignores-probe, probe-kills, no-resources or stuck-cursor")
	names := flags.String("tools", "echo,reply,env,crash,hang,progress,grow,spawn", "the tools' names")
	file := flags.String("definitions", "", "a file of tools, one to a line, in place of -tools")
	instructions := flags.String("instructions", "", "a file that holds its instructions")
	log := flags.String("log", os.DevNull, "a file that gets `start` and each method")
	gate := flags.String("gate", "", "a file whose arrival ends the start")
	_ = flags.Parse(args)

	s.log, _ = os.OpenFile(*log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	fmt.Fprintln(s.log, "start")
	s.instructions, _ = os.ReadFile(*instructions) // there may be none
	if *gate != "" {
		await(*gate)
	}
	if data, err := os.ReadFile(*file); err == nil {
		s.tools = strings.Split(strings.TrimSpace(string(data)), "\n")
	} else {
		for name := range strings.SplitSeq(*names, ",") {
			s.add(name)
		}
	}
	if s.quirk == "dies" {
		fmt.Fprintln(os.Stderr, "cannot log in with", os.Getenv("API_KEY"))
		os.Exit(3)
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 1<<26); lines.Scan(); {
		var req request
		if json.Unmarshal(lines.Bytes(), &req) != nil {
			continue
		}
		fmt.Fprintln(s.log, strings.TrimSpace(req.Method+" "+req.Params.Name))
		if s.quirk == "noisy" {
			fmt.Printf("got %s\n{\"level\":\"info\"}\n\n", lines.Bytes())
			fmt.Fprintln(os.Stderr, strings.Repeat("flood ", 100_000))
		}
		if req.ID == nil || s.quirk == "mute" {
			continue
		}
		if reply := s.answer(req); reply != "" {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", req.ID, reply)
		}
	}
}

func await(path string) {
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		time.Sleep(5 * time.Millisecond)
	}
}

func (s *server) add(name string) {
	s.tools = append(s.tools, fmt.Sprintf(`{"name":%s,"description":%s,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%t}}`,
		quote(name), quote("The "+name+" tool."), name == "echo"))
}

func quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return quoted
}

func text(s string) string {
	return fmt.Sprintf(`"result":{"content":[{"type":"text","text":%s}]}`, quote(s))
}

func (s *server) answer(req request) string {
	switch req.Method {
	case "initialize":
		return `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true},"resources":{}},"serverInfo":{"name":"fake","version":"1"},"instructions":` + string(quote(string(s.instructions))) + "}"
	case "tools/list":
		from, _ := strconv.Atoi(req.Params.Cursor)
		to, next := min(from+max(5, len(s.tools)/4), len(s.tools)), "null"
		if s.quirk == "stuck-cursor" {
			next = `"0"`
		} else if to < len(s.tools) {
			next = fmt.Sprintf(`"%d"`, to)
		}
		return fmt.Sprintf(`"result":{"tools":[%s],"nextCursor":%s}`, strings.Join(s.tools[from:to], ","), next)
	case "tools/call":
		return s.call(req)
	case "resources/list":
		if s.quirk == "no-resources" {
			return `"error":{"code":-32603,"message":"the index is gone"}`
		}
		return `"result":{"resources":[{"uri":"fake://long","name":"long"}]}`
	case "resources/read":
		if req.Params.URI != "fake://long" {
			return `"error":{"code":-32002,"message":"no such resource"}`
		}
		return fmt.Sprintf(`"result":{"contents":[{"uri":"fake://long","text":"%s"}]}`, strings.Repeat("世界", 10_000))
	}
	switch s.quirk {
	case "ignores-probe":
		return ""
	case "probe-kills":
		os.Exit(1)
	}
	return `"error":{"code":-32601,"message":"no such method"}`
}

func (s *server) call(req request) string {
	switch req.Params.Name {
	case "echo":
		return text(string(req.Params.Arguments))
	case "reply": // its arguments are its result
		return `"result":` + string(req.Params.Arguments)
	case "env":
		dir, _ := os.Getwd()
		return text(strings.Join(append(os.Environ(), "cwd="+dir), "\n"))
	case "again": // has the call repeated as often as its argument says
		var a struct {
			Times int `json:"times"`
		}
		_ = json.Unmarshal(req.Params.Arguments, &a)
		if round, _ := strconv.Atoi(req.Params.State); round < a.Times {
			return fmt.Sprintf(`"result":{"resultType":"input_required","requestState":"%d"}`, round+1)
		}
	case "block":
		await("gate")
	case "crash":
		os.Exit(7)
	case "progress", "hang":
		for i := range 3 {
			fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"total":3,"message":"step"}}`+"\n", req.Params.Meta.Token, i+1)
		}
		if req.Params.Name == "hang" {
			return ""
		}
	case "grow":
		s.add("grown")
		fmt.Println(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	case "spawn":
		sleeper := exec.Command("sleep", "600")
		if err := sleeper.Start(); err == nil {
			return text(strconv.Itoa(sleeper.Process.Pid))
		}
	}
	return text("ran " + req.Params.Name)
}
