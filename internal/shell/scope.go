package shell

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A scope is the state of one shell, as far as it is known. Its folder is the variable PWD.
type scope struct {
	*analysis
	vars      map[string]string
	params    []string // $1 and on
	pushed    []string // by pushd
	functions map[string]*syntax.Stmt
}

// A stream is what is known of a command's input or output. The zero value is nothing.
type stream struct {
	text  string // all of it
	file  string // the absolute path of the file that it is read from
	found []Tree // it lists the files in these
}

func (s *scope) subshell() *scope {
	s.spend(len(s.vars) + len(s.functions) + len(s.pushed))
	return &scope{s.analysis, maps.Clone(s.vars), s.params, slices.Clone(s.pushed), maps.Clone(s.functions)}
}

// maybe follows statements that may not run. Whatever they set is unknown afterwards.
func (s *scope) maybe(follow func(*scope)) {
	branch := s.subshell()
	follow(branch)
	for name, value := range branch.vars {
		if s.vars[name] != value {
			s.vars[name] = unknown
		}
	}
}

func (s *scope) script(text string) {
	if len(text) > maxScript || !s.spend(len(text)) {
		s.unclear()
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		s.unclear()
		return
	}
	s.list(file.Stmts)
}

func (s *scope) list(statements []*syntax.Stmt) (out stream) {
	for _, statement := range statements {
		out = s.statement(statement, stream{})
	}
	if len(statements) > 1 {
		return stream{}
	}
	return out
}

func (s *scope) statement(statement *syntax.Stmt, in stream) (out stream) {
	if s.steps++; !s.spend(1) {
		return stream{}
	}
	if statement.Background {
		s = s.subshell()
	}
	for _, r := range statement.Redirs {
		in = s.redirect(r, in)
	}
	switch c := statement.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return s.call(c, in)
	case *syntax.BinaryCmd:
		return s.binary(c, in)
	case *syntax.Block:
		return s.list(c.Stmts)
	case *syntax.Subshell:
		return s.subshell().list(c.Stmts)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			s.list(c.Cond)
			s.maybe(func(s *scope) { s.list(c.Then) })
		}
	case *syntax.CaseClause:
		s.guarded(c)
	case *syntax.WhileClause:
		s.maybe(func(s *scope) { s.list(c.Cond); s.list(c.Do) })
	case *syntax.ForClause:
		s.loop(c)
	case *syntax.DeclClause:
		s.assign(c.Args)
	case *syntax.FuncDecl:
		if s.functions == nil {
			s.functions = map[string]*syntax.Stmt{}
		}
		if c.Name != nil {
			s.functions[c.Name.Value] = c.Body
		}
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return s.statement(c.Stmt, in)
		}
	default:
		s.unclear()
	}
	return stream{}
}

// guarded follows a case, which mostly serves to pick some files and leave others. Which it picks is unclear.
func (s *scope) guarded(c *syntax.CaseClause) {
	for _, item := range c.Items {
		s.maybe(func(s *scope) {
			s.forgetVariables()
			s.list(item.Stmts)
		})
	}
}

func (s *scope) forgetVariables() {
	maps.DeleteFunc(s.vars, func(name, _ string) bool { return !among(name, "PWD HOME IFS") })
}

func (s *scope) binary(c *syntax.BinaryCmd, in stream) stream {
	switch c.Op {
	case syntax.AndStmt:
		s.statement(c.X, in)
		s.statement(c.Y, stream{})
	case syntax.OrStmt:
		s.statement(c.X, in)
		s.maybe(func(s *scope) { s.statement(c.Y, stream{}) })
	default: // a pipe
		return s.subshell().statement(c.Y, s.subshell().statement(c.X, in))
	}
	return stream{}
}

func (s *scope) loop(c *syntax.ForClause) {
	over, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		s.maybe(func(s *scope) { s.forgetVariables(); s.list(c.Do) })
		return
	}
	values := s.fields(over.Items)
	if !over.InPos.IsValid() || picks(c.Do) {
		values = []string{unknown}
	}
	for _, value := range values {
		s.vars[over.Name.Value] = value
		s.list(c.Do)
	}
}

// picks reports whether a loop's body may pass over some of its values.
func picks(body []*syntax.Stmt) (found bool) {
	for _, statement := range body {
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch n := node.(type) {
			case *syntax.IfClause, *syntax.TestClause:
				found = true
			case *syntax.CallExpr:
				found = found || len(n.Args) > 0 && among(n.Args[0].Lit(), "continue break test [ grep")
			}
			return !found
		})
	}
	return found
}

// redirect records what a redirection writes, and returns the command's input after it.
func (s *scope) redirect(r *syntax.Redirect, in stream) stream {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return stream{text: s.document(r)}
	case syntax.WordHdoc:
		return stream{text: s.literal(r.Word)}
	case syntax.RdrIn:
		return stream{file: s.path(s.literal(r.Word))}
	case syntax.DplIn:
	case syntax.DplOut: // to a descriptor, or else to a file
		if target := s.literal(r.Word); strings.Trim(target, "0123456789-") != "" {
			s.write(target)
		}
	default:
		s.write(s.fields([]*syntax.Word{r.Word})...)
	}
	return in
}

func (s *scope) document(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) { // quoted, so nothing is expanded
		return r.Hdoc.Lit()
	}
	return s.expanded(expand.Document(s.config(), r.Hdoc))
}

func (s *scope) call(c *syntax.CallExpr, in stream) stream {
	if len(c.Args) == 0 {
		s.assign(c.Assigns)
		return stream{}
	}
	argv := s.fields(c.Args)
	if len(c.Assigns) > 0 {
		s = s.subshell()
		s.assign(c.Assigns)
	}
	return s.run(argv, in)
}

func (s *scope) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		switch {
		case a.Name == nil || a.Naked:
		case a.Append || a.Array != nil || a.Index != nil:
			s.vars[a.Name.Value] = unknown
		case a.Value == nil:
			s.vars[a.Name.Value] = ""
		default:
			s.vars[a.Name.Value] = s.expanded(expand.AssignValue(s.config(), a.Value))
		}
	}
}

// fields expands words to the arguments that a program would get.
func (s *scope) fields(words []*syntax.Word) (fields []string) {
	config := s.config()
	for _, word := range words {
		for field, err := range expand.FieldsSeq(config, word) {
			if !s.spend(len(field) + 64) {
				return []string{unknown}
			}
			fields = append(fields, s.expanded(field, err))
		}
	}
	return fields
}

func (s *scope) literal(word *syntax.Word) string {
	return s.expanded(expand.Literal(s.config(), word))
}

func (s *scope) expanded(text string, err error) string {
	if !s.spend(len(text)) || err != nil {
		s.unclear()
		return unknown
	}
	return text
}

func (s *scope) config() *expand.Config {
	return &expand.Config{
		Env: environment{s},
		CmdSubst: func(w io.Writer, c *syntax.CmdSubst) error {
			out := s.subshell().list(c.Stmts).text
			if out == "" {
				out = unknown
			}
			_, err := io.WriteString(w, out)
			return err
		},
		ProcSubst: func(p *syntax.ProcSubst) (string, error) {
			s.subshell().list(p.Stmts)
			return "/dev/fd/63", nil
		},
		ReadDir2: s.readDir,
	}
}

func (s *scope) readDir(dir string) ([]fs.DirEntry, error) {
	if !filepath.IsAbs(dir) || !s.spend(256) {
		return nil, errors.ErrUnsupported
	}
	entries, err := os.ReadDir(dir)
	s.spend(64 * len(entries))
	return entries, err
}

// environment gives expansions a scope's variables. Any that the command did not set is unknown.
type environment struct{ *scope }

func (e environment) Get(name string) expand.Variable {
	value, ok := e.vars[name]
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(e.params) {
		value = e.params[n-1]
	} else if (name == "@" || name == "*") && len(e.params) > 0 {
		return expand.Variable{Set: true, Kind: expand.Indexed, List: e.params}
	} else if !ok {
		value = unknown
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func (environment) Each(func(string, expand.Variable) bool) {}
