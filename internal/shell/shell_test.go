package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var files = []string{"a.go", "b c.md", "src/x.go", "src/y.ts", "src/deep/z.go"}

func project(t testing.TB) string {
	top := t.TempDir()
	for _, name := range append([]string{".git/HEAD"}, files...) {
		name = filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return top
}

// describe lists the files that a command changes, then its discards. One that only reads is "reads".
func describe(command, top string) string {
	e := Analyse(command, top, filepath.Join(top, "home"))
	var words []string
	for _, file := range e.Files {
		words = append(words, below(top, file))
	}
	for _, tree := range e.Trees {
		for _, file := range files {
			if path := filepath.Join(top, file); !strings.HasPrefix(below(tree.Dir, path), "..") && tree.Changes(path) {
				words = append(words, file)
			}
		}
	}
	slices.Sort(words)
	for _, d := range e.Discards {
		words = append(words, fmt.Sprintf("%s in %s %v %v %v", d.Verb, below(top, d.Dir), d.Pathspecs, d.Tracked, d.Untracked))
	}
	if e.ReadOnly {
		words = append(words, "reads")
	}
	return strings.Join(words, ", ")
}

var cases = [][2]string{
	{"", "reads"},
	{"cat a.go | grep -c x 2>&1 >/dev/null; git status", "reads"},
	{"find . -name '*.go' | xargs wc -l", "reads"},
	{"make", ""},
	{`python3.12 -c "open('a.go', 'w')"`, "a.go"},
	{"echo 'never closed", ""},
	{`echo $(rm a.go) > "b c.md"`, "a.go, b c.md"},
	{"[[ -n $(make) ]]", ""},
	{`sed -i s/a/b/ b\ c.md src/*.go`, "b c.md, src/x.go"},
	{"echo > ~/x", "home/x"},
	{"rm $FILE src/$NAME; echo > ${OUT:-a.go}", ""},
	{"cd $DIR; rm a.go", ""},
	{"cd src || exit; rm x.go", "src/x.go"},
	{"if test -d q; then cd src; fi; rm a.go x.go", ""},
	{"cd src | cat; rm a.go", "a.go"},
	{"f=a.go; read f; rm $f", ""},
	{"put() { echo > $1; }; put one; put two", "one, two"},
	{"for f in src/*.go a.go; do rm $f; done", "a.go, src/x.go"},
	{"for f in src/*.go a.go; do grep -q old $f && rm $f; done", ""},
	{"rm src; rm -f missing", ""},
	{"mv src lib", "lib/deep/z.go, lib/x.go, lib/y.ts, src/deep/z.go, src/x.go, src/y.ts"},
	{"cp a.go src", "src/a.go"},
	{"sudo -u me nice -n 5 env -C src A=1 rm x.go", "src/x.go"},
	{"go fmt ./src", "src/x.go"},
	{"gofmt -w src", "src/deep/z.go, src/x.go"},
	{"npx -y prettier@3 --write 'src/**/*.{ts,go}'", "src/y.ts"},
	{`find . -name '*.go' ! -path './src/deep/*' -exec sh -c 'echo >> "$1"' _ {} \;`, "a.go, src/x.go"},
	{"find . -name '*.go' -newer a.go -delete", ""},
	{`find . -name '*.go' -exec grep -q x {} \; -delete`, ""},
	{`python3 -c "p = 'a.go'; p = other(); open(p, 'w')"`, ""},
	{`python3 -c "print(\"open('a.go', 'w')\")"`, ""},
	{`node -e "const p = 'a.go'; fs.writeFileSync(p, '')"`, "a.go"},
	{"cd src; git apply <<'E'\n--- a/a.go\n+++ /dev/null\nE", "a.go"},
	{"git -C src clean -fd", "clean in src [.] false true"},
	{"git stash -um wip -- a.go", "stash in . [a.go] true true"},
	{"git stash pop; git checkout topic; git restore -S .", ""},
	{"git checkout topic a.go", "a.go, checkout in . [a.go] true false"},
}

func TestAnalyse(t *testing.T) {
	top := project(t)
	for _, c := range cases {
		if got := describe(c[0], top); got != c[1] {
			t.Errorf("%s\n got %q\nwant %q", c[0], got, c[1])
		}
	}
}

func TestReplacingALinkLeavesItsTarget(t *testing.T) {
	top := project(t)
	if err := os.Symlink("a.go", filepath.Join(top, "link")); err != nil {
		t.Skip(err)
	}
	if got := describe("rm link; rm -r link; ln -sf src/x.go link", top); got != "" {
		t.Errorf("it writes %s", got)
	}
}

func TestEndlessCommandsAreUnclear(t *testing.T) {
	top := project(t)
	for _, command := range []string{
		"f() { f; f; }; f",
		`x='eval "$x"; eval "$x"'; eval "$x"`,
		"for a in {1..999}; do for b in {1..999}; do :; done; done",
		"echo {1..999}{1..999}{1..999}",
		"x=aaaaaaaa" + strings.Repeat("; x=$x$x", 60),
		strings.Repeat("(", 50_000),
		strings.Repeat("echo;", maxScript),
	} {
		if got := describe(command, top); got != "" {
			t.Errorf("%.40s: %s", command, got)
		}
	}
}

func TestScriptsAndWrappersAreFollowedToTheLimit(t *testing.T) {
	top := project(t)
	for _, wrapper := range []string{"nice ", "eval "} {
		for depth, want := range map[int]string{maxDepth: "a.go", maxDepth + 1: ""} {
			if got := describe(strings.Repeat(wrapper, depth)+"rm a.go", top); got != want {
				t.Errorf("%s%d deep: got %q, want %q", wrapper, depth, got, want)
			}
		}
	}
}

func FuzzAnalyse(f *testing.F) {
	for _, c := range cases {
		f.Add(c[0])
	}
	top := project(f)
	f.Fuzz(func(t *testing.T, command string) {
		e := Analyse(command, top, "")
		if e.ReadOnly && len(e.Files)+len(e.Trees)+len(e.Discards) > 0 {
			t.Errorf("it only reads, and yet: %+v", e)
		}
		for _, file := range e.Files {
			if !filepath.IsAbs(file) || !known(file) {
				t.Errorf("%q is no path", file)
			}
		}
		for _, file := range files {
			if !exists(filepath.Join(top, file)) {
				t.Fatalf("%s has gone", file)
			}
		}
	})
}
