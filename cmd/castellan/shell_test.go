package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"castellan/field"
)

// shell runs a command as a model does, between its two hooks, and returns what the model hears.
// The functions are called while it runs.
func (c chat) shell(command string, meanwhile ...func()) heard {
	c.Helper()
	tool := map[string]string{"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}[c.host]
	input := fmt.Sprintf(`,"tool_input":{"command":%q}`, command)
	c.tick()
	h := c.fire(c.words().before, tool, input)
	if h.denied {
		return h
	}
	if out := c.run(command+" && echo succeeded", ""); !strings.HasSuffix(out, "succeeded\n") {
		c.Errorf("%s: %s", command, out)
	}
	for _, f := range meanwhile {
		f()
	}
	h.text += c.fire(c.words().after, tool, input).text
	return h
}

// tick waits until the file system's coarse clock has moved on.
func (p project) tick() {
	now := func() time.Time {
		p.write(".git/tick", "x")
		info, err := os.Stat(p.path(".git/tick"))
		p.must(err)
		return info.ModTime()
	}
	for began := now(); now().Equal(began); {
		time.Sleep(time.Millisecond)
	}
}

// commit writes each file, with its name as its content, and commits everything.
func (p project) commit(files ...string) {
	for _, name := range files {
		p.write(name, name+"\n")
	}
	p.git("add", "--all")
	p.git("commit", "-qm", "work")
}

func editedBy(p project, agent string) (zones []string) {
	for _, c := range cells(p, field.Editing) {
		if slices.Contains(c.Agents, agent) {
			zones = append(zones, c.Zone)
		}
	}
	slices.Sort(zones)
	return zones
}

func TestACommandIsGuardedAsAnEditIs(t *testing.T) {
	eachPair(t, func(p project, a, b chat) {
		p.commit("src/a.go", "b.go", "keys/a.pem")
		name := a.claim(`{"zones":["src"],"reason":"renaming login"}`)
		b.expect(b.shell("cd src && echo b >> a.go"), denied, "src/a.go", name, "renaming login")
		b.expect(b.shell("rm -r ./src"), denied, name)
		b.expect(b.shell("cat src/a.go"), passes)
		a.expect(a.shell("echo a >> src/a.go"), passes)

		b.expect(b.shell("cp src/a.go b.go"), passes)
		b.expect(b.shell("git stash"), denied, "src/a.go ("+name+")", "git stash push -- FILE")
		b.expect(b.shell("cd src && git checkout ."), denied, "src/a.go")
		a.expect(a.shell("git reset --hard"), denied, "b.go")
		b.expect(b.shell("git restore b.go"), passes)

		p.write("castellan.toml", "[[policy]]\nzone = 'keys'\naction = 'deny'\n")
		a.expect(a.shell("rm -r keys"), denied, "keys")
		a.expect(a.shell("find . -name '*.pem' -delete"), denied, "keys/a.pem")
	})
}

func TestWhatACommandChangedIsNoticed(t *testing.T) {
	eachPair(t, func(p project, a, b chat) {
		p.write("generate", "#!/bin/sh\necho new >> src/a.go; rm -f src/gone.go; echo new > free.go\n")
		p.commit("src/a.go", "src/gone.go", "src/theirs.go", "old.go")
		p.write("old.go", "changed earlier")
		nameA, nameB := a.claim(`{"zones":["src"]}`), b.claim(`{"zones":["free.go"]}`)
		b.expect(b.shell("./generate"), passes, "src/a.go, src/gone.go, claimed by "+nameA)
		a.expect(a.shell("true"), passes, "src/a.go, src/gone.go, which you have claimed", nameB, "./generate")
		want := []string{"free.go", "src/a.go", "src/gone.go"}
		if got := editedBy(p, nameB); !slices.Equal(got, want) {
			p.Errorf("marked %q, want %q", got, want)
		}

		// The holder's own changes, by its editing tool or its shell, are not blamed on a command that runs meanwhile.
		b.expect(b.shell("awk -f /dev/null", func() {
			p.write("src/theirs.go", "by a")
			a.edit("src/theirs.go")
			a.shell("echo a > src/new.go")
		}), passes)
		a.shell("./generate", func() {
			b.expect(b.shell("awk -f /dev/null", func() { p.write("src/a.go", "by a's command") }), passes)
		})
		if got := editedBy(p, nameB); !slices.Equal(got, want) {
			p.Errorf("then marked %q, want %q", got, want)
		}
	})
}

// countGit puts a git on the project's PATH that logs each use, and returns a function that takes the log.
func countGit(p *project) func() string {
	git, err := exec.LookPath("git")
	p.must(err)
	log := p.path(".git/git.log")
	p.write(".git/bin/git", fmt.Sprintf("#!/bin/sh\necho \"$*\" >> '%s'\nexec '%s' \"$@\"\n", log, git))
	p.env = append(p.env, "PATH="+p.path(".git/bin")+":"+os.Getenv("PATH"))
	return func() string {
		out, _ := os.ReadFile(log)
		_ = os.Remove(log)
		return string(out)
	}
}

func TestACommandCostsOneGitStatusAtMost(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.commit("a.go")
	gits := countGit(&p)
	a := p.editor("claude").chat("a")
	gits()
	a.shell("awk -f /dev/null; echo x > tmp && mv tmp a.go")
	if log := gits(); log != "" {
		t.Errorf("alone, it ran:\n%s", log)
	}
	if edited := cells(p, field.Editing); len(edited) != 1 || edited[0].Zone != "a.go" {
		t.Errorf("alone, it marked %+v", edited)
	}
	p.castellan("--agent", "wren", "call", "claim_zone", "zones=docs")
	gits()
	a.shell("cat a.go")
	a.shell("awk -f /dev/null")
	if log := gits(); strings.Count(log, "\n") != 1 || !strings.Contains(log, " status ") {
		t.Errorf("in company, it ran:\n%s", log)
	}
}

func TestWorkThatIsLeftOrCommittedMayBeDiscarded(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	a, b := p.editor("claude").chat("a"), p.editor("claude").chat("b")
	p.commit("a.go", "b.go")
	a.shell("echo a > a.go; echo a > b.go; echo a > new.go")
	later := p
	later.env = []string{fmt.Sprintf("GIT_COMMITTER_DATE=%d +0000", time.Now().Unix()+5)}
	later.git("commit", "-qm", "a's", "b.go")
	p.write("b.go", "by b")
	b.expect(b.shell("git checkout -q b.go"), passes)
	for i := range 250 {
		p.write(fmt.Sprint("heap/", i), "")
	}
	b.expect(b.shell("git clean -f"), denied, "new.go", "Leave it")
	a.fire(a.words().end, "", "")
	b.expect(b.shell("git reset --hard"), denied, "a.go", "has ended")
	b.expect(b.shell("git reset --hard"), passes)
}

func TestOneEditThatIsLeftIsFoundAmongManyOfOurOwn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	a, b := p.editor("claude").chat("a"), p.editor("claude").chat("b")
	p.commit("a.go")
	a.shell("echo a > a.go")
	a.fire(a.words().end, "", "")
	command := "touch"
	for i := range 200 {
		command += fmt.Sprint(" own", i)
	}
	b.shell(command)
	b.shell(command)
	b.expect(b.shell("git reset --hard"), denied, "a.go", "has ended")
}

func TestWorkWhoseMarkHasFadedIsStillGuarded(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("castellan.toml", "signals.editing.half_life = '1ms'\n")
	a, b := p.editor("claude").chat("a"), p.editor("claude").chat("b")
	p.commit("theirs.go", "both.go", "landed.go")
	a.shell("echo a > theirs.go; echo a > both.go; echo a > landed.go")
	later := p
	later.env = []string{fmt.Sprintf("GIT_COMMITTER_DATE=%d +0000", time.Now().Unix()+5)}
	later.git("commit", "-qm", "a's", "landed.go")
	b.shell("echo b >> both.go; echo b >> landed.go")
	for len(cells(p, field.Editing)) > 0 {
		p.tick()
	}
	b.expect(b.shell("git checkout -q landed.go"), passes)
	b.expect(b.shell("git reset --hard"), denied, "both.go", "theirs.go", "hours ago")
	b.expect(b.shell("git reset --hard"), passes)
}

func TestAnEditThatAScriptUndoesIsNoticed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	a, b := p.editor("claude").chat("a"), p.editor("claude").chat("b")
	p.write("undo", "#!/bin/sh\ngit checkout -q .\n")
	p.commit("a.go", "b.go")
	name := b.claim(`{"zones":["docs"]}`)
	a.shell("echo a > a.go")
	b.shell("echo b > b.go")
	b.shell("./undo")
	edited := cells(p, field.Editing)
	if got := editedBy(p, name); !slices.Equal(got, []string{"a.go", "b.go"}) || edited[0].Zone != "a.go" || edited[1].Deposits != 1 {
		t.Errorf("want another's undone edit marked, and its own not marked again: %+v", edited)
	}
}

func TestAnotherWorktreesChangeIsToldOnce(t *testing.T) {
	eachPair(t, func(p project, a, b chat) {
		p.commit("edited.go", "committed.go", "ours.go", "late.go")
		p.git("worktree", "add", "-q", ".git/login")
		login := p.in(".git/login")
		login.write("committed.go", "theirs")
		login.git("commit", "-qam", "theirs")
		login.write("edited.go", "theirs")
		p.write("ours.go", "ours")
		p.git("commit", "-qam", "ours")
		a.expect(a.edit("edited.go"), passes, "edited.go has also been changed", login.dir, "branch login")
		b.expect(b.edit("committed.go"), passes, "committed.go has also been changed")
		login.write("edited.go", "theirs again")
		for _, file := range []string{"edited.go", "ours.go", "late.go"} {
			a.expect(a.edit(file), passes)
		}
		login.write("late.go", "theirs")
		a.expect(a.edit("late.go"), passes, "late.go has also been changed")
	})
}

func TestThePreCommitRecipe(t *testing.T) {
	eachPair(t, func(p project, a, b chat) {
		p.commit("src/a.go", "b.go")
		_, recipe, _ := strings.Cut(project{T: p.T, dir: "../../docs"}.read("recipes.md"), "pre-commit`")
		_, recipe, _ = strings.Cut(recipe, "```sh\n")
		recipe, _, _ = strings.Cut(recipe, "```")
		p.write(".git/hooks/pre-commit", recipe)
		name := a.claim(`{"zones":["src"]}`)
		a.expect(a.shell("echo 1 >> src/a.go && git commit -qam mine"), passes)

		a.shell("echo 2 >> src/a.go")
		b.shell("echo 2 >> b.go")
		b.shell("! git commit -qam everything")
		if got := p.try("", "git", "commit", "-am", "the person's"); !strings.Contains(fmt.Sprint(got), name) {
			p.Errorf("the person took in claimed work: %+v", got)
		}
		b.shell("git commit -qm mine b.go")
		a.fire(a.words().stop, "", "")
		p.git("commit", "-qam", "the person's, once the turn has ended")
	})
}

func TestEveryFileOfALongListIsGuarded(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for i := range 450 {
		p.write(fmt.Sprintf("lib/%d.js", i), "")
	}
	p.commit("lib/z.js")
	gits := countGit(&p)
	a := p.editor("claude").chat("a")
	p.castellan("--agent", "wren", "call", "claim_zone", "zones=lib/z.js")
	gits()
	a.expect(a.shell("rm lib/*.js"), denied, "lib/z.js")
	a.expect(a.shell("rm -r lib"), denied, "lib/z.js")
	a.expect(a.shell("prettier --write ."), denied, "lib/z.js")
	if log := gits(); log != "" {
		t.Errorf("for a claim on one file, it ran:\n%s", log)
	}
}

func TestGitCleanIsJudgedWithoutWhatItExcludes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	a := p.editor("claude").chat("a")
	p.commit("src/a.go")
	p.castellan("--agent", "wren", "call", "claim_zone", "zones=src")
	p.write("src/deep/new.go", "")
	a.expect(a.shell("git clean -fd -e .env --exclude=node_modules/"), denied, "src/deep/new.go")
	a.expect(a.shell("git clean -fd -e /deep"), denied, "src/deep/new.go")
	for _, spared := range []string{"deep/", "'*.go'", "src/deep", "/src"} {
		a.expect(a.shell("git clean -qfd -e "+spared), passes)
		p.read("src/deep/new.go")
	}
}

func TestAStartRunsGitOnlyToChooseNotes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.commit("a.go")
	gits := countGit(&p)
	p.note("general", "Squash before merging.")
	gits()
	p.says(p.told("claude", "SessionStart", `"source":"startup"`), "Squash")
	if log := gits(); log != "" {
		t.Errorf("it ran:\n%s", log)
	}
}

func TestAChangeOfBranchUnderAClaimIsNoticed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	a := p.editor("claude").chat("a")
	p.commit("src/a.go", "free.go")
	p.git("branch", "old")
	p.write("src/a.go", "new")
	p.write("free.go", "new")
	earlier := p
	earlier.env = []string{fmt.Sprintf("GIT_COMMITTER_DATE=%d +0000", time.Now().Unix()-5)}
	earlier.git("commit", "-qam", "new")
	p.castellan("--agent", "wren", "call", "claim_zone", "zones=src")
	a.expect(a.shell("git checkout -q old"), passes, "src/a.go, claimed by wren")
	if edited := cells(p, field.Editing); len(edited) != 1 {
		t.Errorf("marked %+v", edited)
	}
}

func TestCommandsAreGuardedInRepositoriesBelow(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	a := p.editor("claude").chat("a")
	p.commit("a.go")
	p.git("worktree", "add", "-q", "theirs")
	p.in("theirs").castellan("--agent", "wren", "call", "claim_zone", "zones=a.go")
	p.write("theirs/a.go", "wren's")
	a.expect(a.shell("git worktree remove --force theirs"), denied, "a.go (wren)")
	p.in("theirs").git("commit", "-qam", "wren's")
	a.expect(a.shell("git worktree remove --force theirs"), passes)

	p.git("init", "-q", "lib")
	p.write("lib/src/b.go", "")
	p.castellan("--agent", "rook", "call", "claim_zone", "zones=lib/src")
	a.expect(a.shell("gofmt -w ."), denied, "lib/src/b.go")
}

func TestWorkInASubmoduleIsNotDiscarded(t *testing.T) {
	t.Parallel()
	p, other := newProject(t), newProject(t)
	other.commit("a.go")
	for _, name := range []string{"lib", "idle"} {
		p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", other.dir, name)
	}
	p.git("commit", "-qm", "start")
	p.castellan("--agent", "wren", "call", "claim_zone", "zones=lib/a.go")
	p.write("lib/a.go", "wren's")
	a := p.editor("claude").chat("a")
	for _, command := range []string{
		"git reset --hard --recurse-submodules", "git checkout --recurse-submodules -f", "git restore --recurse-submodules .",
		"git submodule foreach git reset --hard", "git submodule -q foreach --recursive 'git status; git checkout .'",
		"git submodule update --init --force", "git submodule deinit -f lib",
		"git -c submodule.recurse=true reset --hard", "git -c Submodule.Recurse checkout -- lib", "git reset --hard --recurse",
		"git restore --recurse-submodules=yes :/", "git config submodule.recurse true && git checkout .",
	} {
		a.expect(a.shell(command), denied, "lib/a.go (wren)")
	}
	for _, command := range []string{"git reset --hard", "git submodule update", "git submodule update -f idle", "git submodule foreach git clean -f"} {
		a.expect(a.shell(command), passes)
	}
	p.git("config", "submodule.recurse", "on")
	for _, command := range []string{"git reset --hard", "git checkout .", "git restore '*'", "git switch -f -c next", "cd idle && git -C .. checkout -f"} {
		a.expect(a.shell(command), denied, "lib/a.go (wren)")
	}
	for _, command := range []string{"git reset --hard --no-recurse-submodules", "git -c submodule.recurse=0 checkout .", "git restore idle", "git stash"} {
		a.expect(a.shell(command), passes)
	}
	if got := p.read("lib/a.go"); got != "wren's" {
		t.Errorf("the work is now %q", got)
	}
	p.write("tidy.sh", "echo tidy > lib/a.go")
	a.expect(a.shell("sh tidy.sh"), passes, "lib/a.go, claimed by wren, changed while your command ran")
}

func TestADiscardIsJudgedWithoutASlowGit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("src/a.go", "wren's")
	p.write("docs/a.md", "")
	p.castellan("--agent", "wren", "call", "claim_zone", "zones=src")
	bin := t.TempDir()
	p.write(bin+"/git", "#!/bin/sh\nexec sleep 60\n")
	p.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	a := p.editor("claude").chat("a")
	for _, command := range []string{"git reset --hard", "git checkout -- src/a.go", "git stash push -- '*.go'"} {
		a.expect(a.shell(command), denied, "src (wren)")
	}
	a.expect(a.shell("cd docs; true || git restore ."), passes) // which does not wait for that git
}

func TestAWideClaimLeavesGitsOwnFilesAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write(".git/index.lock", "")
	p.write(".git/rebase-merge/done", "")
	p.castellan("--agent", "wren", "call", "claim_zone", "zones=.", "zones=**/*.lock", "zones=.git/hooks")
	a := p.editor("claude").chat("a")
	a.expect(a.edit(".git/info/exclude"), passes)
	a.expect(a.shell("rm -r .git/index.lock .git/rebase-merge"), passes)
	for _, command := range []string{"touch .gitignore", "touch .git/hooks/pre-commit", "rm -rf .git"} {
		a.expect(a.shell(command), denied, "wren")
	}
}
