package culprit

import (
	"regexp"
	"strings"
	"sync"
)

// A stream is the output of one project of a monorepo, or all that bears no project's name.
type stream struct {
	dir   string // the project's folder
	lines []string
}

// projectPrefix matches what the runners of many projects put before each line. Its one group that matches names the project.
var projectPrefix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join([]string{
		`([@\w./-]+) [\w:.-]+:`,              // pnpm, bun: packages/cart test:
		`([@\w./-]+):(?:[a-zA-Z][\w:.-]*:)?`, // turbo, lerna: cart:test:
		`(?:➤ YN\d+: )?\[([@\w./-]+)\]:?`,    // yarn, concurrently: [cart]:
	}, "|") + `)(?: |$)`)
})

// splitStreams undoes the mixing of several projects' output. A prefix counts only if it names a project of the checkout.
// It reuses the memory of lines.
func splitStreams(lines []string, t *tree) []stream {
	streams, index := []stream{{lines: lines[:0]}}, map[string]int{}
	for _, line := range lines {
		at := 0
		if match := projectPrefix().FindStringSubmatch(line); match != nil {
			if dir := t.project(strings.Join(match[1:], "")); dir != "" {
				prefix := strings.TrimSpace(match[0])
				if at = index[prefix]; at == 0 {
					at, index[prefix] = len(streams), len(streams)
					streams = append(streams, stream{dir: dir})
				}
				line = line[len(match[0]):]
			}
		}
		streams[at].lines = append(streams[at].lines, line)
	}
	return streams
}
