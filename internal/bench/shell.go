package main

import (
	"fmt"
	"path/filepath"
	"time"
)

func bash(event, command string) string {
	members := fmt.Sprintf(`"tool_name":"Bash","tool_input":{"command":%q}`, command)
	if event == "PostToolUse" {
		members += `,"tool_response":{"stdout":"","stderr":""}`
	}
	return members
}

func beforeCommand(name, command, answer string) event {
	return event{name, "claude", "PreToolUse", bash("PreToolUse", command), answer}
}

func shell(b *bench) {
	w := b.sharedWorkspace(usual)
	say("The whole process, in a workspace of %v.", w.size)
	besidePeer("mcp-go's start")
	for _, e := range []event{
		beforeCommand("a command that reads", "git status --short && grep -rn TODO . | head -20", ""),
		beforeCommand("an unclear command", "cd . && go test ./... 2>&1 | tail -20", ""),
		beforeCommand("a command that writes", "echo more >> FILE", ""),
		beforeCommand("a denied command", "echo more >> HELD", "deny"),
	} {
		t := b.race(700*time.Millisecond, e.lap(w), w.startLap(b.mcpgo))
		compare("Hook: before "+e.name, t[0], t[1], 1.5)
	}

	files := b.scaled(10_000)
	w = b.newWorkspace(size{})
	for i := range files {
		writeFile(filepath.Join(w.repo, fmt.Sprintf("tree/%d/%d.go", i/50, i)), "package tree\n")
	}
	w.git("add", ".")
	w.git("-c", "gc.auto=0", "commit", "-qm", "tree")
	time.Sleep(time.Second) // git reads every file that is no older than its index
	w.git("update-index", "--refresh", "-q")
	after := func(command string) lap {
		return func() time.Duration {
			beforeCommand("", command, "").fire(w, "worker")
			return event{host: "claude", event: "PostToolUse", members: bash("PostToolUse", command)}.fire(w, "worker")
		}
	}
	status := func() time.Duration {
		_, took := w.exec("", "git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=all")
		return took
	}
	say("After a command that may write, on a tree of %d files, beside the same hook after one that only reads.", files)
	besidePeer("That hook, and in company one `git status`")
	t := b.race(time.Second, after("make"), after("ls"))
	compare("Hook: after a command, alone", t[0], t[1], 1.1)
	w.holdFile()
	t = b.race(2*time.Second, after("make"), after("ls"), status)
	compare("Hook: after a command, in company", t[0], t[1]+t[2], 1.1)
}
