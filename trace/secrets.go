package trace

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Masked stands in for a secret.
const Masked = "********"

// SecretName reports whether a variable, header, flag or argument of this name is likely to hold a secret.
func SecretName(name string) bool {
	words := nameWords(name)
	return !harmless(name) && (slices.ContainsFunc(words, strongWord) || slices.ContainsFunc(words, weakWord) || strongWord(strings.Join(words, "")))
}

// Secret reports whether a variable or a header holds a secret, by its name or by its value.
func Secret(name, value string) bool {
	return SecretName(name) || !harmless(name) && maskShapes(value) != value
}

// harmless names only look the part, and programs break without them.
func harmless(name string) bool {
	upper := strings.ToUpper(name)
	return name == "PWD" || name == "OLDPWD" || upper == "SSH_AUTH_SOCK" || strings.HasPrefix(upper, "GIT_CONFIG_KEY_") || strings.HasSuffix(upper, "_PROXY")
}

// nameWords splits DB_PASS, db-pass and dbPass alike, into lower case.
func nameWords(name string) (words []string) {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		start := 0
		for i := 1; i < len(part); i++ {
			if 'A' <= part[i] && part[i] <= 'Z' && 'a' <= part[i-1] && part[i-1] <= 'z' {
				words, start = append(words, strings.ToLower(part[start:i])), i
			}
		}
		words = append(words, strings.ToLower(part[start:]))
	}
	return words
}

func endsInAny(s string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(s, ending) })
}

// strongWord reports whether a word names a secret wherever it stands.
func strongWord(word string) bool {
	return strings.Contains(word, "passw") || word == "authorization" ||
		endsInAny(strings.TrimSuffix(word, "s"), "secret", "token", "passphrase", "credential", "cookie", "apikey", "accesskey", "privatekey", "secretkey", "connectionstring")
}

// weakWord reports whether a word names a secret in a variable's name, but is also common in prose and in tests' output.
func weakWord(word string) bool {
	return slices.Contains([]string{"auth", "bearer", "creds", "dsn", "jwt", "pat", "private", "pw", "sig", "signature", "webhook"}, word) ||
		endsInAny(word, "key", "keys", "pass", "pwd") && !endsInAny(word, "askpass", "bypass", "compass")
}

// A shape is a kind of secret in running text. Its pattern's two groups are kept, and what lies
// between them is masked. It is compiled, and tried, only where a hint occurs, so start-up pays nothing.
type shape struct {
	hints   []string // in lower case, and of two bytes or more
	pattern func() *regexp.Regexp
}

func newShape(pattern string, hints ...string) shape {
	return shape{hints, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

// issued is the shape of tokens that start with one of their issuer's prefixes. In JSON text, one may follow an escape.
func issued(rest string, prefixes ...string) shape {
	var hints, quoted []string
	for _, prefix := range prefixes {
		hints, quoted = append(hints, strings.ToLower(prefix)), append(quoted, regexp.QuoteMeta(prefix))
	}
	return newShape(`(\b|\\[nrt])(?:`+strings.Join(quoted, "|")+`)`+rest, hints...)
}

const (
	keyBegins = `-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----`
	argument  = `(?:"[^"\n]+"|'[^'\n]+'|[^\s"'-]\S*)`
)

var shapes = []shape{
	newShape(`(?s)(`+keyBegins+`).*?(?:-----END [A-Z ]*-----|$)`, "private key"),
	newShape(`(://[^\s:/@]*:)[^\s/]+(@)`, "://"),
	newShape(`(https?://)[^\s:/@"',]+(@)`, "://"),
	newShape(`(?i)(hooks\.slack\.com/[a-z]+/|discord(?:app)?\.com/api/webhooks/|\.office\.com/webhook\w*/|hooks\.zapier\.com/hooks/|api\.telegram\.org/bot)[\w@:/-]{8,}`, "hook", "telegram"),
	newShape(`(?i)(\bbearer +|authorization[\\"']* *[:=][\\"' ]*[a-z][\w-]{1,19} +)[\w.~+/=:-]{8,}`, "bearer", "authorization"),
	newShape(`(?i)(--[\w-]*(?:secret|password|passwd|passphrase|token|api-?key) +)`+argument, "--"),
	newShape(`(\b(?:mysql\w*|mariadb[\w-]*)\b[^\n|;]*? -p)`+argument, "mysql", "mariadb"),
	newShape(`(\b(?:sshpass -p|redis-cli\b[^\n|;]*? -a|docker login\b[^\n|;]*? -p) *)`+argument, "sshpass", "redis-cli", "docker login"),
	newShape(`(\bcurl\b[^\n|;]*? (?:-u|--user)[ =]?["']?[^\s:]*:)[^\s"']+`, "curl"),
	newShape(`(?i)(\b(?:password|passphrase|token|secret|api key) is:? +)(?:\S*\d\S{5,}|\S{5,}\d\S*)`, "password is", "passphrase is", "token is", "secret is", "key is"),
	newShape(`(?i)(\bcookie: *)[\w.-]+=[^\r\n"'\\]+`, "cookie:"),
	newShape(`(?i)(<\w*(?:password|passphrase|secret|token)>)[^<\n$]+(</)`, "password>", "passphrase>", "secret>", "token>"),
	issued(`[\w-]{16,}`, "sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_",
		"glpat-", "glrt-", "gldt-", "glsa_", "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xapp-", "AIza", "GOCSPX-", "ya29.",
		"pypi-AgE", "dckr_pat_", "dop_v1_", "shpat_", "shpss_", "lin_api_", "sntrys_", "sntryu_", "hvs.", "tskey-", "AGE-SECRET-KEY-", "PMAK-", "ATATT3"),
	issued(`[A-Za-z0-9]{16,}[\w-]*`, "npm_", "hf_", "gsk_", "xai-", "pplx-", "ntn_", "sbp_", "rubygems_"), // words may follow these too, as in npm_config_cache
	issued(`[\w-]{16,}\.[\w-]{16,}`, "SG."),
	issued(`[0-9A-Z]{16}\b`, "AKIA", "ASIA"),
	issued(`[\w-]{8,}\.[\w-]{8,}\.[\w-]*`, "eyJ"),
}

// Mask returns s with what looks like a secret replaced by stars.
func Mask(s string) string {
	if s == "" {
		return s
	}
	return maskShapes(known().mask(s))
}

type hint struct {
	text  string
	shape int
}

// hintsByStart lists the hints by their first byte, so that a text is read once, and not once for each of them.
var hintsByStart = sync.OnceValue(func() *[256][]hint {
	var hints [256][]hint
	for i, shape := range shapes {
		for _, text := range shape.hints {
			hints[text[0]] = append(hints[text[0]], hint{text, i})
		}
	}
	return &hints
})

func maskShapes(s string) string {
	hints, hinted := hintsByStart(), make([]bool, len(shapes))
	for rest := strings.ToLower(s); len(rest) > 1; rest = rest[1:] {
		for _, h := range hints[rest[0]] {
			if rest[1] == h.text[1] && strings.HasPrefix(rest, h.text) {
				hinted[h.shape] = true
			}
		}
	}
	for i, shape := range shapes {
		if hinted[i] {
			s = shape.pattern().ReplaceAllString(s, "${1}"+Masked+"${2}")
		}
	}
	return maskAssigned(s)
}

// maskAssigned masks the values in NAME=value, name: value, "name": "value" and **name:** `value`, where the name is a secret's.
func maskAssigned(s string) string {
	var out strings.Builder
	copied, wordEnd := 0, 0
	for at := 0; at < len(s); at++ {
		if s[at] != '=' && s[at] != ':' {
			continue
		}
		before := strings.TrimRight(s[max(copied, at-80):at], " \"'\\`*")
		name := before[strings.LastIndexFunc(before, func(r rune) bool { return r > unicode.MaxASCII || !inName(r) })+1:]
		if !SecretName(name) {
			continue
		}
		start := at + 1
		if strings.HasPrefix(s[at:], ":=") || strings.HasPrefix(s[at:], "=>") {
			start++
		} else if strings.HasPrefix(s[at:], ":** ") {
			start += len("**")
		}
		start = len(s) - len(strings.TrimPrefix(strings.TrimLeft(s[start:], " "), "`"))
		end := start + quotedLength(s[start:])
		if end == start {
			if wordEnd <= start { // found once, however many signs the word has
				wordEnd = start + strings.IndexAny(s[start:], " \t\r\n\"',;&")
				if wordEnd < start {
					wordEnd = len(s)
				}
			}
			if end = start + len(strings.TrimSuffix(strings.TrimSuffix(s[start:wordEnd], `\`), "`")); end-start < 4 || strings.ContainsAny(s[start:start+1], `=:\{[`) {
				continue
			}
		}
		if holdsSecret(name, s[at:start], s[start:end], s[end:]) {
			out.WriteString(s[copied:start] + Masked)
			copied, at = end, end-1
		}
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}

func inName(r rune) bool { return r == '_' || r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// quotedLength returns the length of the quoted text that s starts with, if that is not empty and ends on its line.
func quotedLength(s string) int {
	for _, mark := range []string{`\"`, `"`, `'`} {
		if rest, ok := strings.CutPrefix(s, mark); ok {
			if end := strings.IndexAny(rest, mark[len(mark)-1:]+"\n"); end >= len(mark) && rest[end] != '\n' {
				return len(mark) + end + 1
			}
		}
	}
	return 0
}

// isReference reports whether a value only says where the secret is, as $TOKEN, ${token} and $(cat file) do.
func isReference(value string) bool {
	name, ok := strings.CutPrefix(value, "$")
	return ok && (strings.HasPrefix(name, "{") || strings.HasPrefix(name, "(") || strings.Trim(name, `ABCDEFGHIJKLMNOPQRSTUVWXYZ_\"`) == "")
}

// holdsSecret tells an assignment from prose and from a program's output, where the same words are common.
func holdsSecret(name, sign, value, after string) bool {
	words := nameWords(name)
	last := words[len(words)-1]
	only := func(set string) bool { return len(value) < 16 && strings.Trim(value, set) == "" }
	switch {
	case strings.HasPrefix(value, Masked), strings.HasPrefix(after, " "+Masked): // a shape has dealt with it
		return false
	case isReference(strings.TrimLeft(value, `\"`)):
		return false
	case strings.Contains(last, "passw") || last == "passphrase":
		return true
	case strings.HasSuffix(last, "tokens") || last == "token" && len(value) < 12:
		if only("0123456789}]") { // a count, or a claim's token
			return false
		}
	}
	prose := (sign == ": " || sign == ":** ") && only("abcdefghijklmnopqrstuvwxyz") && strings.HasPrefix(after, " ")
	switch {
	case prose, strings.HasPrefix(value, "/") && (sign == ":" || !strongWord(last)): // a path, or the next in a list of them
		return false
	case strongWord(last), name == strings.ToUpper(name) && len(words) > 1:
		return true
	case last == "key":
		return len(words) > 1 || sign == "=" && len(value) >= 16 && !strings.Contains(value[:min(len(value), 128)], "/") // notes and deposits have keys
	}
	return weakWord(last) && (sign == "=" || endsInAny(last, "pwd", "pass") && !strings.EqualFold(name, "pass"))
}
