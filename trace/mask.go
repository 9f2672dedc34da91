package trace

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/text"
)

const (
	masked       = "********"
	maxArguments = 2048 // bytes of one call's arguments in a trace
	maxString    = 256  // bytes of one string among them
)

// secretWords mark a name as holding a secret. A bare "key" does not: notes and deposits have keys.
var secretWords = []string{"secret", "passw", "passphrase", "token", "credential", "authorization", "cookie",
	"apikey", "_key", "-key", "accesskey", "privatekey", "_pwd", "_pass"}

// A shape is a kind of secret in running text. Its pattern's first group is
// kept and the rest masked. It is compiled, and tried, only where a hint occurs.
type shape struct {
	hints   []string
	pattern func() *regexp.Regexp
}

func newShape(pattern string, hints ...string) shape {
	return shape{hints, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

var shapes = []shape{
	newShape(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(?:-----END [A-Z ]*-----|$)`, "private key"),
	newShape(`(://[^\s:/@]*:)[^\s/]+(@)`, "://"),
	newShape(`(?i)\b(bearer +|authorization\W+basic +)[\w.~+/=-]{8,}`, "bearer", "basic"),
	newShape(`(?i)((?:secret|passw(?:or)?d|passphrase|token|credential|apikey|[_-]key|accesskey|privatekey|_pwd|_pass|cookie)s?(?-i:_[A-Z0-9_]+)?["']? *(?::=|[=:]) *)(?:"[^"\n]+"|'[^'\n]+'|[^\s"',;&=]{4}[^\s"',;&]*)`, secretWords...),
	newShape(`(?i)(--[\w-]*(?:secret|password|token|api-?key) +)[^\s-]\S*`, "--"),
	newShape(`()\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|AIza)[\w-]{16,}`,
		"sk-", "k_live", "k_test", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat", "glpat", "xox", "npm_", "hf_", "aiza"),
	newShape(`()\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`, "akia", "asia"),
	newShape(`()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`, "eyj"),
}

func containsAny(s string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(s, word) })
}

// SecretName reports whether a variable, header or argument of this name is likely to hold a secret.
func SecretName(name string) bool { return containsAny(strings.ToLower(name), secretWords) }

// known holds the values that are masked wherever they stand: at first, those in the environment.
var known = sync.OnceValue(func() *secrets {
	s := &secrets{}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); SecretName(name) && !strings.HasPrefix(value, "/") {
			s.add(value)
		}
	}
	return s
})

type secrets struct {
	sync.RWMutex
	values []string
}

func (s *secrets) add(value string) {
	s.Lock()
	defer s.Unlock()
	if len(value) >= 8 && !slices.Contains(s.values, value) { // masking "true" would only destroy text
		s.values = append(s.values, value)
	}
}

func (s *secrets) mask(in string) string {
	s.RLock()
	defer s.RUnlock()
	for _, value := range s.values {
		in = strings.ReplaceAll(in, value, masked)
	}
	return in
}

// Conceal makes Mask hide this value from now on.
func Conceal(value string) { known().add(value) }

// Mask returns s with what looks like a secret replaced by stars.
func Mask(s string) string {
	if s == "" {
		return s
	}
	s = known().mask(s)
	lower := strings.ToLower(s)
	for _, shape := range shapes {
		if containsAny(lower, shape.hints) {
			s = shape.pattern().ReplaceAllString(s, "${1}"+masked+"${2}")
		}
	}
	return s
}

// plain reports whether JSON text can go into a trace as it is, as nearly all does.
func plain(args string) bool {
	return len(args) <= maxString && !strings.ContainsAny(args, "\\\r\n") && known().mask(args) == args && !hinted(strings.ToLower(args))
}

// hinted reports whether any shape's hint occurs. Every call pays for this, so it takes one pass.
func hinted(lower string) bool {
	hints := hintsByStart()
	for i := range len(lower) - 1 {
		for _, hint := range hints[lower[i]^lower[i+1]<<3] {
			if strings.HasPrefix(lower[i:], hint) {
				return true
			}
		}
	}
	return false
}

// hintsByStart files each hint under a hash of its first two bytes.
var hintsByStart = sync.OnceValue(func() *[256][]string {
	var hints [256][]string
	for _, s := range shapes {
		for _, hint := range s.hints {
			hints[hint[0]^hint[1]<<3] = append(hints[hint[0]^hint[1]<<3], hint)
		}
	}
	return &hints
})

// MaskJSON returns args as one line of JSON with secrets masked and size capped.
func MaskJSON(args jsontext.Value) []byte {
	if plain(string(args)) && args.IsValid() {
		return args
	}
	var out bytes.Buffer
	lenient := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	m := masker{in: jsontext.NewDecoder(bytes.NewBuffer(args), lenient), out: jsontext.NewEncoder(&out, lenient)}
	if m.value(false) != nil {
		return []byte(`"(not JSON)"`)
	}
	return bytes.TrimSpace(out.Bytes())
}

type masker struct {
	in      *jsontext.Decoder
	out     *jsontext.Encoder
	flagged bool // the value before was a flag such as --password
}

// value copies one value. Under a secret's name, every string and number in it is masked.
func (m *masker) value(secret bool) error {
	token, err := m.in.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	m.flagged = kind == '"' && strings.HasPrefix(token.String(), "--") && !strings.Contains(token.String(), "=") && SecretName(token.String())
	switch {
	case (kind == '"' || kind == '0') && secret:
		token = jsontext.String(masked)
	case kind == '"' || kind == '0' && len(token.String()) > maxString:
		token = short(token.String())
	}
	if err := m.out.WriteToken(token); err != nil || kind != '{' && kind != '[' {
		return err
	}
	for next := m.in.PeekKind(); next != '}' && next != ']'; next = m.in.PeekKind() {
		if err := m.member(kind == '{', secret); err != nil {
			return err
		}
	}
	if token, err = m.in.ReadToken(); err != nil {
		return err
	}
	return m.out.WriteToken(token)
}

// member copies one member of an object or array, or skips it once the cap is reached.
func (m *masker) member(named, secret bool) error {
	if m.out.OutputOffset() > maxArguments {
		return m.in.SkipValue() // a name and its value are skipped in turn
	}
	if named {
		token, err := m.in.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if err := m.out.WriteToken(short(name)); err != nil {
			return err
		}
		// A number called a token is a claim's, or a count.
		secret = secret || SecretName(name) && (m.in.PeekKind() != '0' || !strings.Contains(strings.ToLower(name), "token"))
	}
	return m.value(secret || !named && m.flagged)
}

// short masks before the last cut, so that no secret is left too short to recognise.
func short(s string) jsontext.Token {
	return jsontext.String(text.Clip(Mask(text.Clip(s, 16*maxString)), maxString))
}
