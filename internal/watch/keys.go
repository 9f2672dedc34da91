package watch

import (
	"fmt"
	"slices"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/text"
)

// MaxFilter is the most bytes that a filter may have.
const MaxFilter = 200

var help = row{facts: []string{
	"↑ ↓ j k", "move; also PgUp, PgDn, g and G",
	"tab", "go to the next section, which is given more room",
	"enter → l", "open a zone, or show all of a row",
	"esc ← h", "go back, or up a folder; esc first clears the filter",
	"/", "filter by words in zones, signals, agents and notes",
	"a r", "approve or reject a mutation",
	"q", "quit",
	"", " ",
	"heat", "the strongest cell in or below a zone: ↑ rising ↓ fading · steady",
	"+3", "zones that are folded away; open the folder to see them",
	"◆", "a claim",
}}

// An outcome says whether approving or rejecting a mutation worked.
type outcome struct {
	decision
	err error
}

// Init has nothing to start: scenes are sent to the screen.
func (s *screen) Init() tea.Cmd { return nil }

// Update takes in a scene, a size, a key or an outcome.
func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	before := s.query
	switch msg := msg.(type) {
	case Scene:
		s.scene = msg
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
	case tea.PasteMsg:
		if s.typing {
			s.edit("", msg.Content)
		}
	case tea.KeyPressMsg:
		cmd = s.press(msg.String(), msg.Text)
	case outcome:
		s.notice = words(good, fmt.Sprintf(" Mutation %d is %s.", msg.mutation.ID, pastTense(msg.verb)))
		if msg.err != nil {
			s.notice = words(bad, " Not done: "+fault.As(msg.err, fault.Internal).Message)
		}
	}
	if s.query != before {
		s.ask(s.query)
	}
	return s, cmd
}

func (s *screen) press(key, typed string) tea.Cmd {
	d := s.proposed
	s.notice, s.proposed = nil, nil
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case d != nil && key == "y":
		s.page = nil
		return func() tea.Msg { return outcome{*d, s.resolve(d.mutation.ID, d.verb)} }
	case d != nil:
	case s.typing:
		s.edit(key, typed)
	case key == "q":
		return tea.Quit
	case key == "a" || key == "r":
		s.decide(map[string]string{"a": "approve", "r": "reject"}[key])
	case key == "?":
		s.page, s.scroll = &help, 0
	case s.page != nil && slices.Contains([]string{"esc", "left", "h", "backspace", "enter"}, key):
		s.page = nil
	case s.page != nil:
		s.scroll = max(s.scroll+s.step(key), 0)
	default:
		s.navigate(key)
	}
	return nil
}

// step returns how many rows a key moves by.
func (s *screen) step(key string) int {
	const all = 1 << 20
	return map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -s.height / 2, "pgdown": s.height / 2, "home": -all, "g": -all, "end": all, "G": all}[key]
}

func (s *screen) navigate(key string) {
	panels := s.layout()
	i := slices.IndexFunc(panels, func(p panel) bool { return p.name == s.focus })
	rows := panels[i].rows
	at := s.cursor.at(rows)
	switch key {
	case "/":
		s.typing = true
	case "tab":
		s.focus, s.cursor = panels[(i+1)%len(panels)].name, cursor{}
	case "shift+tab":
		s.focus, s.cursor = panels[(i+len(panels)-1)%len(panels)].name, cursor{}
	case "esc", "left", "h", "backspace":
		s.back(key == "esc")
	case "enter", "right", "l":
		if len(rows) > 0 {
			s.open(rows[at])
		}
	default:
		if at = max(min(at+s.step(key), len(rows)-1), 0); at == 0 {
			s.cursor = cursor{}
		} else {
			s.cursor = cursor{rows[at].key, at}
		}
	}
}

func (s *screen) open(r row) {
	if r.zone == "" {
		s.page, s.scroll = &r, 0
	} else if r.zone != s.query.scope.Base {
		s.trail = append(s.trail, place{s.query.scope, s.focus, s.cursor})
		s.query.scope, s.focus, s.cursor = field.Scope{Base: r.zone}, zonesSection, cursor{}
	}
}

func (s *screen) back(clearing bool) {
	switch last := len(s.trail) - 1; {
	case clearing && s.query.filter != "":
		s.query.filter = ""
	case last >= 0:
		s.query.scope, s.focus, s.cursor = s.trail[last].scope, s.trail[last].focus, s.trail[last].cursor
		s.trail = s.trail[:last]
	default:
		s.query.scope = field.Scope{Base: append(field.Ancestors(s.query.scope.Base), field.Top)[0]}
	}
}

func (s *screen) edit(key, typed string) {
	filter := s.query.filter
	switch key {
	case "enter", "down", "up", "tab":
		s.typing = false
	case "esc":
		s.typing, filter = false, ""
	case "ctrl+u":
		filter = ""
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(filter)
		filter = filter[:len(filter)-size]
	default:
		filter = text.Clip(filter+text.Line(typed), MaxFilter)
	}
	s.query.filter, s.cursor = filter, cursor{}
}

// decide shows a mutation with its preview, and asks for a yes. It is the one under the cursor, or else the first.
func (s *screen) decide(verb string) {
	if s.page == nil || s.page.mutation == nil {
		rows, at := s.mutations().rows(0), 0
		if len(rows) == 0 {
			s.notice = words(faint, " No mutation is pending.")
			return
		}
		if s.focus == mutationsSection {
			at = s.cursor.at(rows)
		}
		s.page, s.scroll = &rows[at], 0
	}
	s.proposed = &decision{verb, *s.page.mutation}
}

func (s *screen) footer() line {
	keys := func(pairs ...string) (l line) {
		for pair := range slices.Chunk(pairs, 2) {
			l = l.add(strong, " "+pair[0]).add(faint, " "+pair[1]+" ")
		}
		return l
	}
	switch {
	case s.proposed != nil:
		return slices.Concat(words(urgent, fmt.Sprintf(" Mutation %d: %s it? ", s.proposed.mutation.ID, s.proposed.verb)), keys("y", "yes", "n", "no"))
	case s.typing:
		return spread(words(urgent, " /").add(normal, s.query.filter).add(inverted, " "), keys("enter", "keep", "esc", "clear"), s.width)
	case s.notice != nil:
		return s.notice
	case s.page != nil && s.page.mutation != nil:
		return keys("a", "approve", "r", "reject", "esc", "back", "q", "quit")
	case s.page != nil:
		return keys("↑↓", "scroll", "esc", "back", "q", "quit")
	case s.scene.Trouble != "":
		return path(bad, " "+s.scene.Trouble, s.width)
	}
	pairs := []string{"enter", "open", "tab", "section", "/", "filter"}
	if len(s.scene.Mutations) > 0 {
		pairs = append([]string{"a", "approve", "r", "reject"}, pairs...)
	}
	if s.query.narrowed() {
		pairs = append([]string{"esc", "back"}, pairs...)
	}
	last := keys("?", "help", "q", "quit")
	for len(pairs) > 0 && keys(pairs...).width()+last.width() > s.width {
		pairs = pairs[:len(pairs)-2]
	}
	return slices.Concat(keys(pairs...), last)
}
