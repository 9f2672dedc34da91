package host

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AttachVariable makes a `castellan mcp` that an agent starts from its own settings attach to the run.
const AttachVariable = "CASTELLAN_ATTACH"

const editsAndTools = "edits in the folder that it works in; Castellan's tools and hooks; reading with git"

// A CLI says how to run a coding agent headless, with its prompt on stdin. It cannot answer a
// permission prompt, so it is granted what it needs. None has its permission checks switched off.
type CLI struct {
	Program string
	Install string // the remedy if it is missing
	Login   string // the remedy if it is not logged in
	Grant   string // what it may do besides the check, for people to read
	Launch  func(Job) (Launch, error)
	Stream  *Stream // nil if its output is plain text

	// Stamps, if set, returns those that it would make if it started in a folder now. It has made them by its first event.
	Stamps func(dir string) []Stamp
	// ResumesElsewhere is set if a conversation can go on in another folder than it began in.
	ResumesElsewhere bool

	// What its output says when it is not logged in, or was refused something.
	LoggedOut, Refused []string
}

// A Job is what an agent's command line needs to know of its wake.
type Job struct {
	Server []string // the command of a Castellan server that is attached to the run
	Check  string
	GoalID string
	Agent  string

	Resume  string  // a conversation to go on with
	MaxCost float64 // dollars, if above 0
	Dir     string  // where the agent runs
	// ReadOnly withholds edits, as from a planner or a reviewer. An [agents.NAME] table cannot be held to it.
	ReadOnly bool
}

// A Launch is a command line, with the variables to add to its environment.
type Launch struct {
	Argv, Env []string
	Scratch   string // a folder to remove afterwards
}

// CLINames returns the hosts that a run can launch.
func CLINames() []string {
	return Names(slices.DeleteFunc(All(), func(h Host) bool { return h.CLI == nil }))
}

// CustomCLI returns the agent of an [agents.NAME] table. Each placeholder is replaced within its own argument.
func CustomCLI(command []string, env map[string]string, grant string) *CLI {
	return &CLI{
		Program: command[0],
		Install: "install it, or correct its command in castellan.toml",
		Grant:   cmp.Or(grant, "whatever its command in castellan.toml allows"),
		Launch: func(job Job) (Launch, error) {
			fill := strings.NewReplacer("{mcp_config}", mcpConfig(job), "{castellan}", job.Server[0], "{goal_id}", job.GoalID, "{check}", job.Check)
			l := Launch{Env: []string{AttachVariable + "=" + job.GoalID}}
			for _, arg := range command {
				l.Argv = append(l.Argv, fill.Replace(arg))
			}
			for name, value := range env {
				l.Env = append(l.Env, name+"="+fill.Replace(value))
			}
			return l, nil
		},
	}
}

// quoted returns v as JSON, which for strings and lists of them is TOML too.
func quoted(v any) string {
	data, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // strings always marshal
	return string(data)
}

func mcpServers(job Job) string {
	return fmt.Sprintf(`"mcpServers":{"castellan":{"command":%s,"args":%s}}`, quoted(job.Server[0]), quoted(job.Server[1:]))
}

func mcpConfig(job Job) string { return "{" + mcpServers(job) + "}" }

// newLaunch starts a launch whose hooks can run. Its scratch folder comes first on PATH, and holds the run's own
// program. So the hooks' command is the one that init writes, and a host that is given both runs it once.
func newLaunch(job Job) (l Launch, err error) {
	if l.Scratch, err = os.MkdirTemp("", "castellan-agent-"); err != nil {
		return l, err
	}
	folder := l.Scratch
	if runtime.GOOS == "windows" { // where a link may need privileges
		folder = filepath.Dir(job.Server[0])
	} else {
		err = os.Symlink(job.Server[0], filepath.Join(folder, Program))
	}
	l.Env = []string{"PATH=" + folder + string(os.PathListSeparator) + os.Getenv("PATH")}
	return l, err
}

// hookSettings returns a settings file that holds only these hooks, in Claude Code's form.
func hookSettings(f HookFile) []byte {
	var settings struct {
		Hooks map[string][]HookGroup `json:"hooks"`
	}
	settings.Hooks = map[string][]HookGroup{}
	for _, h := range f.Hooks {
		settings.Hooks[h.Event] = []HookGroup{{h.Matcher, []Handler{f.Handler}}}
	}
	return []byte(quoted(settings))
}
