package episode

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AttachVariable makes a `castellan mcp` that an agent starts from its own settings attach to the run.
const AttachVariable = "CASTELLAN_ATTACH"

// geminiKeeps starts the names of the variables that Gemini always passes on to hooks and servers.
// On GitHub Actions it drops nearly all others, and a worker would be kept out by its own claim.
const geminiKeeps = "GEMINI_CLI_"

// RestoreEnvironment brings back the variables that tell a process which wake it belongs to, if its agent has dropped them.
func RestoreEnvironment() {
	for _, name := range []string{AttachVariable, "CASTELLAN_GOAL_ID", "CASTELLAN_AGENT"} {
		if kept := os.Getenv(geminiKeeps + name); kept != "" && os.Getenv(name) == "" {
			os.Setenv(name, kept)
		}
	}
}

const editsAndTools = "edits in the checkout; Castellan's tools"

// agentCLIs are the agents that Castellan knows. None has its permission checks switched off.
var agentCLIs = map[string]agentCLI{
	"claude": {
		program: "claude", install: "npm install -g @anthropic-ai/claude-code", login: "run `claude auth login`",
		grant: editsAndTools, launch: claude,
		loggedOut: []string{"Not logged in", "Invalid API key", "Please run /login", "authentication_error"},
		refused:   []string{`"permission_denials":[{`},
	},
	"codex": {
		program: "codex", install: "npm install -g @openai/codex", login: "run `codex login`",
		grant: editsAndTools + "; any command inside its sandbox, since it has no grant for just one", launch: codex,
		loggedOut: []string{"Not logged in", "401 Unauthorized"},
		refused:   []string{"patch rejected", "requires approval, but approval policy is never"},
	},
	"gemini": {
		program: "gemini", install: "npm install -g @google/gemini-cli", login: "run `gemini` once and sign in, or set GEMINI_API_KEY",
		grant: editsAndTools + "; trust in this folder's Gemini settings, for this run", launch: gemini,
		loggedOut: []string{"Please set an Auth method", "must specify the GEMINI_API_KEY"},
		refused:   []string{"denied by policy", `Tool "write_file" not found`},
	},
	"opencode": {
		program: "opencode", install: "npm install -g opencode-ai", login: "run `opencode auth login`",
		grant: editsAndTools, launch: opencode,
		loggedOut: []string{"API key is missing"},
		refused:   []string{"specified a rule which prevents you", "auto-rejecting"},
	},
}

// quoted returns v as JSON, which for strings and lists of them is TOML too.
func quoted(v any) string {
	data, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // strings always marshal
	return string(data)
}

func mcpServers(in invitation) string {
	return fmt.Sprintf(`"mcpServers":{"castellan":{"command":%s,"args":%s}}`, quoted(in.server[0]), quoted(in.server[1:]))
}

func mcpConfig(in invitation) string { return "{" + mcpServers(in) + "}" }

// checkParts splits the check as the agents do that judge each command of a list on its own.
func checkParts(check string) (parts []string) {
	for part := range strings.SplitSeq(check, "&&") {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

func claude(in invitation) (launch, error) {
	// Only the JSON output tells of a refusal.
	argv := []string{"claude", "-p", "--permission-mode", "dontAsk", "--output-format", "json",
		"--mcp-config", mcpConfig(in), "--allowedTools", "Edit(./**)", "mcp__castellan"}
	if in.check != "" {
		argv = append(argv, "Bash("+in.check+")")
	}
	return launch{argv: argv}, nil
}

func codex(in invitation) (launch, error) {
	server := fmt.Sprintf(`mcp_servers.castellan={command=%s,args=%s,default_tools_approval_mode="approve"}`, quoted(in.server[0]), quoted(in.server[1:]))
	// "never" refuses what it would otherwise ask about.
	return launch{argv: []string{"codex", "exec", "--sandbox", "workspace-write", "-c", `approval_policy="never"`, "-c", server, "-"}}, nil
}

func opencode(in invitation) (launch, error) {
	commands := []string{`"*":"deny"`}
	for _, part := range checkParts(in.check) {
		commands = append(commands, quoted(part)+`:"allow"`)
	}
	// Its default allows everything. The last rule that matches wins, so the order here matters.
	config := fmt.Sprintf(`{"mcp":{"castellan":{"type":"local","command":%s}},"permission":{"*":"deny","read":"allow","glob":"allow","grep":"allow",`+
		`"castellan_*":"allow","edit":{"*":"allow",".git/*":"deny"},"bash":{%s}}}`, quoted(in.server), strings.Join(commands, ","))
	return launch{argv: []string{"opencode", "run"}, env: []string{"OPENCODE_CONFIG_CONTENT=" + config}}, nil
}

// gemini has no flag that adds a server. So it gets a home folder of links to
// the user's own files, with the server added as one more extension.
func gemini(in invitation) (l launch, err error) {
	home, _ := os.UserHomeDir()
	theirs := filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini")
	if l.scratch, err = os.MkdirTemp("", "castellan-gemini-"); err != nil {
		return l, err
	}
	ours := filepath.Join(l.scratch, ".gemini")
	extension := filepath.Join(ours, "extensions", "castellan")
	if err := os.MkdirAll(extension, 0o700); err != nil {
		return l, err
	}
	for _, folder := range []string{".", "extensions"} {
		entries, _ := os.ReadDir(filepath.Join(theirs, folder))
		for _, entry := range entries {
			if err := os.Symlink(filepath.Join(theirs, folder, entry.Name()), filepath.Join(ours, folder, entry.Name())); err != nil && !os.IsExist(err) {
				return l, err
			}
		}
	}
	const rule = "[[rule]]\ntoolName = %q\n%s = %s\ndecision = \"allow\"\npriority = 100\n"
	rules := fmt.Appendf(nil, rule, "*", "mcpName", quoted("castellan"))
	for _, part := range checkParts(in.check) {
		rules = fmt.Appendf(rules, rule, "run_shell_command", "commandPrefix", quoted(part))
	}
	grant := filepath.Join(l.scratch, "grant.toml")
	// --policy replaces the user's own policies, so those are named again.
	l.argv = []string{"gemini", "--approval-mode", "auto_edit", "--policy", grant, "--policy", filepath.Join(theirs, "policies")}
	l.env = []string{"GEMINI_CLI_HOME=" + l.scratch, "GEMINI_CLI_TRUST_WORKSPACE=true", AttachVariable + "=" + in.goalID,
		geminiKeeps + AttachVariable + "=" + in.goalID, geminiKeeps + "CASTELLAN_GOAL_ID=" + in.goalID, geminiKeeps + "CASTELLAN_AGENT=" + in.agent}
	return l, errors.Join(os.WriteFile(grant, rules, 0o600),
		os.WriteFile(filepath.Join(extension, "gemini-extension.json"), []byte(`{"name":"castellan","version":"1.0.0",`+mcpServers(in)+"}"), 0o600))
}
