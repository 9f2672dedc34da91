package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

const (
	// Prefix starts the name of every other server's tool.
	Prefix = "mcp__"
	// maxName leaves room for the prefix that an editor adds.
	maxName = 48
	// shortServer is how much of a server's name a shortened name keeps.
	shortServer = 14
)

// Plain replaces each character that editors refuse in a tool's name with "_", as they do themselves.
func Plain(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

func fullName(server, tool string) string { return Prefix + server + "__" + tool }

// shortPrefix starts the shortened names of a server's tools.
func shortPrefix(server string) string {
	words := strings.FieldsFunc(Plain(server), func(r rune) bool { return r == '_' })
	short := strings.Join(words, "_")
	if short = strings.TrimRight(short[:min(len(short), shortServer)], "_"); short == "" {
		short = "server"
	}
	return fullName(short, "")
}

func prefixes(server string) []string { return []string{fullName(server, ""), shortPrefix(server)} }

// isOwnName reports whether the full name can be listed: it is valid, fits, and splits in only one way.
func isOwnName(server, tool string) bool {
	full := fullName(server, tool)
	return len(full) <= maxName && Plain(full) == full && server != "" && !strings.Contains(server+"_", "__")
}

// nameTools sets each tool's server and listed name. That name follows from
// the two upstream names, so it is the same whatever else is configured.
func nameTools(server string, tools []Tool) {
	taken := map[string]bool{}
	for i := range tools {
		t := &tools[i]
		if t.Server = server; isOwnName(server, t.Upstream) {
			t.Name = fullName(server, t.Upstream)
			taken[t.Name] = true
		}
	}
	prefix := shortPrefix(server)
	for i := range tools {
		t := &tools[i]
		for seed := server + "\x00" + t.Upstream; t.Name == ""; seed += "\x00" {
			sum := sha256.Sum256([]byte(seed))
			stem, suffix := prefix+Plain(t.Upstream), "_"+hex.EncodeToString(sum[:3])
			if name := stem[:min(len(stem), maxName-len(suffix))] + suffix; !taken[name] {
				t.Name, taken[name] = name, true
			}
		}
	}
}

// Names returns what a policy rule may call the tool: its listed name, its full name, and that as an editor spells it.
func (t Tool) Names() []string {
	full := fullName(t.Server, t.Upstream)
	return slices.Compact([]string{t.Name, full, Plain(full)})
}

// ResourceNames returns what else a policy rule may call a resource tool when it is used on one server.
func ResourceNames(server, tool string) []string {
	if server == "" {
		return nil
	}
	full := fullName(server, tool)
	return []string{full, Plain(full)}
}
