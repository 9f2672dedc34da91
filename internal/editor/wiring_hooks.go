package editor

import (
	"runtime"
	"slices"
	"strings"

	"castellan/internal/jsonc"
)

// A hook is one of a host's events that Castellan listens to.
type hook struct {
	event   string
	matcher string
	moment  moment
	canTell bool
}

// hookWiring says where and how a host lists its hooks.
type hookWiring struct {
	file    string
	version int  // of the file's format, if it must say
	grouped bool // whether an event lists groups of handlers, rather than handlers
	handler handler
	hooks   []hook
}

type handler struct {
	Name    string `json:"name,omitzero"`
	Type    string `json:"type,omitzero"`
	Command string `json:"command"`
	Matcher string `json:"matcher,omitzero"`
	Timeout int    `json:"timeout"`
}

type group struct {
	Matcher string    `json:"matcher,omitzero"`
	Hooks   []handler `json:"hooks"`
}

// guarded returns a hook's command, which says nothing on a machine that lacks Castellan.
// No such guard suits every shell that hosts use on Windows; there, a missing program only warns.
func guarded(host string) string {
	command := program + " hook " + host
	if runtime.GOOS == "windows" {
		return command
	}
	return command + " 2>/dev/null || echo '{}'"
}

func (w hookWiring) add(f *jsonc.File) error {
	if w.version != 0 && !f.Has("version") {
		if err := f.Set(w.version, "version"); err != nil {
			return err
		}
	}
	for _, h := range w.hooks {
		if len(ownHandlers(f, "hooks", h.event)) > 0 {
			continue
		}
		flat := w.handler
		flat.Matcher = h.matcher
		var entry any = flat
		if w.grouped {
			entry = group{h.matcher, []handler{w.handler}}
		}
		if err := f.Append(entry, "hooks", h.event); err != nil {
			return err
		}
	}
	return nil
}

// remove takes out Castellan's handlers, and the groups and lists that held nothing else.
func (hookWiring) remove(f *jsonc.File) {
	for _, event := range f.Keys("hooks") {
		for _, path := range slices.Backward(ownHandlers(f, "hooks", event)) {
			f.Remove(path...)
			if len(path) > 3 && len(f.Keys(path[:4]...)) == 0 {
				f.Remove(path[:3]...)
			}
			removeIfEmpty(f, "hooks", event)
			removeIfEmpty(f, "hooks")
		}
	}
}

// ownHandlers returns the path of each handler that runs `castellan hook`, in a list or its groups.
func ownHandlers(f *jsonc.File, list ...string) (paths [][]string) {
	for _, i := range f.Keys(list...) {
		var h handler
		path := slices.Concat(list, []string{i})
		if _, err := f.Get(&h.Command, append(slices.Clip(path), "command")...); err == nil && runsHook(h.Command) {
			paths = append(paths, path)
		}
		paths = append(paths, ownHandlers(f, append(slices.Clip(path), "hooks")...)...)
	}
	return paths
}

// runsHook also knows the command when its user has given the program's whole path.
func runsHook(command string) bool {
	before, _, ok := strings.Cut(command, " hook ")
	before = strings.TrimSuffix(strings.TrimRight(before, `"'`), ".exe")
	return ok && before[strings.LastIndexAny(before, `/\ "'`)+1:] == program
}
