package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"castellan/internal/episode"
)

func TestALargeTestIsWatchedOutsideGit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.must(os.RemoveAll(p.path(".git")))
	p.env = []string{"CASTELLAN_ROOT=" + p.dir}
	p.write("tests/large", strings.Repeat("x", 1<<20+1))
	p.startRun("--until", "test -e mended", "--", "touch", "mended").finish(episode.Met)
	r := p.startRun("--until", "test ! -s tests/large", "--", "sh", "-c", ": >tests/large").finish(episode.Failed)
	contains(t, r.Reason, "tests/large was too large to save", "--allow-test-edits")
}

func TestLongFeedbackKeepsBothEnds(t *testing.T) {
	t.Parallel()
	const flood = "echo first; yes line | head -c 3000000; echo last; exit 1"
	s := newSite(t, "land.review = ['sh', '-c', 'test ! -e 1 || { "+flood+"; }']\nland.check = 'test ! -e 2 || { "+flood+"; }'\n", "a")
	r := s.run(episode.Met, keepBrief+"rm -f 1 2; touch $(($(wc -l <$NOTES/a)))", "--tasks")
	for _, brief := range strings.Split(s.notes.read("a"), "\n")[1:3] {
		contains(t, decode[episode.Brief](t, brief).Feedback.Text, "first\nline", "line\nlast")
	}
	log := s.read(strings.Replace(r.Wakes[0].Log, "wake-1", "review-1", 1))
	s.same("broken marks in the log", regexp.MustCompile(`(?m)\[[^]\n]*$`).FindAllString(log, -1), "[]")
}
