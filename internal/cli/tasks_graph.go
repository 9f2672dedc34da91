package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"castellan/internal/tasks"
	"castellan/internal/text"
	"castellan/trace"
)

// maxIndent is how deep a drawing goes before it starts again at the left.
const maxIndent = 12

// drawTasks draws each task once, below the prerequisite that has the longest way to go. Its other prerequisites are named beside it.
func (a *app) drawTasks(list []tasks.Task) {
	byID := make(map[string]tasks.Task, len(list))
	for _, t := range list {
		byID[t.ID] = t
	}
	depths := map[string]int{}
	var depth func(id string) int
	depth = func(id string) int {
		t, listed := byID[id]
		if listed && depths[id] == 0 {
			depths[id] = 1
			for _, p := range t.After {
				depths[id] = max(depths[id], depth(p)+1)
			}
		}
		return depths[id]
	}
	below := map[string][]tasks.Task{} // by prerequisite; "" has those with none in the list
	for _, t := range list {
		var parent string
		if depth(t.ID) > 1 {
			parent = slices.MaxFunc(t.After, func(x, y string) int { return cmp.Compare(depth(x), depth(y)) })
		}
		below[parent] = append(below[parent], t)
	}
	var later []string // the tasks whose dependents are too deep to draw in place
	var draw func(parent, margin string, level int)
	draw = func(parent, margin string, level int) {
		for i, t := range below[parent] {
			fork, rail := "├─", "│ "
			if parent == "" {
				fork, rail = "", ""
			} else if i == len(below[parent])-1 {
				fork, rail = "└─", "  "
			}
			a.say("%s", margin+fork+taskLine(t, parent))
			if level < maxIndent {
				draw(t.ID, margin+rail, level+1)
			} else if len(below[t.ID]) > 0 {
				later = append(later, t.ID)
			}
		}
	}
	for draw("", "", 0); len(later) > 0; later = later[1:] {
		a.say("after %s:", later[0])
		draw(later[0], "", 0)
	}
	a.say("○ ready  ● taken  · waiting  ✗ failed  ✓ done  – cancelled")
}

func taskLine(t tasks.Task, parent string) string {
	mark := map[string]string{tasks.Ready: "○", tasks.Taken: "●", tasks.Waiting: "·", tasks.Failed: "✗", tasks.Done: "✓", tasks.Cancelled: "–"}[t.Status]
	line := mark + " " + t.ID + "  " + text.Line(trace.Excerpt(t.Title, 60))
	if t.WaitsFor = slices.DeleteFunc(slices.Clone(t.WaitsFor), func(w tasks.Wait) bool { return w.ID == parent }); len(t.WaitsFor) > 0 {
		return line + "  (" + when(parent != "", "also ") + "waits " + taskDetail(t) + ")"
	} else if t.Status == tasks.Taken {
		return line + "  (" + taskDetail(t) + ")"
	}
	return line
}

// mermaidOf numbers its nodes, since an id could be one of Mermaid's own words.
func mermaidOf(list []tasks.Task) string {
	lines, nodes := []string{"flowchart TD"}, map[string]int{}
	for i, t := range list {
		label := mermaidLabel(fmt.Sprintf("%s: %s (%s)", t.ID, trace.Excerpt(t.Title, 60), t.Status))
		nodes[t.ID], lines = i+1, append(lines, fmt.Sprintf(`  t%d["%s"]`, i+1, label))
	}
	for _, t := range list {
		for _, id := range t.After {
			if nodes[id] > 0 {
				lines = append(lines, fmt.Sprintf("  t%d --> t%d", nodes[id], nodes[t.ID]))
			}
		}
	}
	return strings.Join(lines, "\n")
}
