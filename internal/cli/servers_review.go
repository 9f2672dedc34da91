package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"castellan/internal/gateway"
	"castellan/internal/text"
)

func (a *app) reviewCommand(bind binder) *cobra.Command {
	var accept bool
	cmd := &cobra.Command{
		Use:   "review [SERVER]",
		Short: "Show how the servers' tools and instructions have changed since they were accepted, or first seen",
		Args:  cobra.MaximumNArgs(1),
		RunE: bind(func(cmd *cobra.Command, s session, args []string) error {
			reviews, err := s.Gateway.Review(cmd.Context(), strings.Join(args, ""), accept)
			if err != nil {
				return err
			}
			if len(reviews) == 0 && !a.json {
				return a.reportServers(s, nil, nil)
			}
			err = a.report(struct {
				Servers  []gateway.Review `json:"servers"`
				Accepted bool             `json:"accepted"`
			}{reviews, accept}, func() {
				for _, r := range reviews {
					a.showReview(r, accept)
				}
			})
			if err == nil && slices.ContainsFunc(reviews, func(r gateway.Review) bool { return r.Problem != "" }) {
				return exitStatus(1)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&accept, "accept", false, "accept the tools as they now are")
	return cmd
}

func (a *app) showReview(r gateway.Review, accepted bool) {
	a.say("[%s]", text.Line(r.Server))
	for _, c := range r.Changes {
		a.say("  %s: %s", c.Kind, visible(cmp.Or(c.Tool, "the server itself")))
		for _, m := range c.Members {
			a.say("    %s", m.Name)
			for _, line := range changedLines(linesOf(m.Before), linesOf(m.After)) {
				a.say("      %s", visible(line))
			}
		}
	}
	switch command := text.Line(gateway.ReviewCommand(r.Server)); {
	case r.Problem != "":
		a.say("  ✗ %s", indented(r.Problem))
	case len(r.Changes) == 0:
		a.say("  ✓ No tool differs")
	case accepted:
		a.say("  ✓ Accepted %s", count(len(r.Changes), "change"))
	case r.Pinned && r.Changes[0].Tool == "":
		a.say("  The instructions, and any new or changed tools, are held back until you run: %s --accept", command)
	case r.Pinned:
		a.say("  New and changed tools are held back until you run: %s --accept", command)
	default:
		a.say("  These are in use, since the server is not pinned. To stop showing them: %s --accept", command)
	}
}

// linesOf returns a string's own lines, or other JSON indented.
func linesOf(v jsontext.Value) []string {
	if v == nil {
		return nil
	}
	if s, err := jsontext.AppendUnquote(nil, v); err == nil {
		return strings.Split(string(s), "\n")
	}
	v = v.Clone()
	_ = v.Indent(jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // it is valid
	return strings.Split(string(v), "\n")
}

// changedLines returns all from the first line that differs to the last, with up to two lines on either side.
func changedLines(before, after []string) (lines []string) {
	start, end := 0, 0
	for start < min(len(before), len(after)) && before[start] == after[start] {
		start++
	}
	for start+end < min(len(before), len(after)) && before[len(before)-1-end] == after[len(after)-1-end] {
		end++
	}
	add := func(mark string, part []string) {
		for _, line := range part {
			lines = append(lines, mark+line)
		}
	}
	add("  ", after[max(start-2, 0):start])
	add("- ", before[start:len(before)-end])
	add("+ ", after[start:len(after)-end])
	add("  ", after[len(after)-end:][:min(end, 2)])
	return lines
}

// visible spells out the characters that a model reads and a person cannot see.
func visible(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "<%U>", r)
		}
	}
	return b.String()
}
