package episode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"castellan/internal/checkpoint"
	"castellan/internal/culprit"
	"castellan/internal/git"
)

// A checkSite is where the check runs, and what is known of its files before the run. Any goroutine may use it.
type checkSite struct {
	dir string
	env []string
	// changes lists the files that the run has changed. It is nil if there can be none.
	changes func(context.Context) ([]checkpoint.Change, error)
	// copyBefore writes a file, as it was before the run, to its place under another folder.
	copyBefore func(ctx context.Context, file, folder string) error
}

func (e *Engine) checkSite() checkSite {
	site := checkSite{dir: e.ws.Checkout}
	if c := e.check; e.ws.GitDir == "" && !e.AllowTestEdits {
		if c.outsideGit == nil { // the first check comes before any wake, so nothing has changed yet
			c.outsideGit = siteOutsideGit(site.dir)
			return site
		}
		return *c.outsideGit
	}
	if saved := e.checkpoint; saved != nil {
		site.changes = func(ctx context.Context) ([]checkpoint.Change, error) {
			err := saved.Update(ctx)
			return saved.Changes(), err
		}
		site.copyBefore = func(_ context.Context, file, folder string) error {
			return saved.CopyBefore(file, filepath.Join(folder, file))
		}
	}
	return site
}

func onlyWithEdits(tests []string) string {
	return "the check passes only because tests were changed or deleted (" + list(slices.Values(tests)) + ")"
}

// checkOldTests returns what a check that has passed comes to with the tests as they were before the run.
// It tries that in a copy, so that no crash can leave the user's files swapped.
func (e *Engine) checkOldTests(ctx context.Context, site checkSite, name string, passed checkResult) checkResult {
	if site.changes == nil {
		return passed
	}
	unknown := func(why error) checkResult {
		passed.fatal = fmt.Errorf("the check passes, but cannot be tried with the tests as they were: %w; "+
			"review the changes, or run with --allow-test-edits", why)
		return passed
	}
	changes, err := site.changes(ctx)
	if err != nil {
		return unknown(err)
	}
	changes = changedTests(changes)
	var edited []string
	for _, c := range changes {
		if !isAdded(c) {
			edited = append(edited, c.Path)
		}
	}
	if edited == nil {
		return passed
	}
	r, err := e.checkCopy(ctx, site, name+"-old-tests.log", changes)
	if err != nil {
		return unknown(err)
	}
	if r.took += passed.took; r.code == 0 {
		passed.took = r.took
		return passed
	}
	// The old tests are to blame only if the new ones pass in a copy too.
	if control, err := e.checkCopy(ctx, site, name+"-new-tests.log", nil); err != nil {
		return unknown(err)
	} else if control.code != 0 {
		return unknown(fmt.Errorf("%s changed, and in a copy of the checkout it fails either way (%s)", list(slices.Values(edited)), control.log))
	}
	r.editedTests = edited
	return r
}

// checkCopy runs the check in a copy of its site, with these changes taken back.
func (e *Engine) checkCopy(ctx context.Context, site checkSite, logName string, undo []checkpoint.Change) (r checkResult, _ error) {
	scratch, err := os.MkdirTemp("", "castellan-tests-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(scratch)
	dir := filepath.Join(scratch, filepath.Base(site.dir))
	if err := copyCheckout(ctx, site.dir, dir); err != nil {
		return r, err
	}
	// A root keeps a link in the copy from leading back to the user's files.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return r, err
	}
	defer root.Close()
	for _, c := range undo {
		if err = errors.Join(root.RemoveAll(c.Path), root.MkdirAll(filepath.Dir(c.Path), 0o700)); err == nil && !isAdded(c) {
			err = site.copyBefore(ctx, c.Path, dir)
		}
		if err != nil {
			return r, err
		}
	}
	// For checks that ask git which files there are. Others do without.
	if _, err := (git.Repo{Dir: dir}).Run(ctx, "init", "--quiet"); err == nil {
		_, _ = git.Repo{Dir: dir}.Run(ctx, "add", "--intent-to-add", ".")
	}
	if r = e.runShell(ctx, e.Until, dir, logName, append(site.env, "CASTELLAN_ROOT="+site.dir)...); r.code != 0 {
		r.findings = culprit.Ordered(r.output, dir)
		r.output = strings.ReplaceAll(r.output, dir, site.dir)
		for i, f := range r.findings {
			r.findings[i].Lines = strings.ReplaceAll(f.Lines, dir, site.dir)
		}
	}
	return r, context.Cause(ctx)
}

// buildOutputs are the names of ignored folders that may hold the new tests, compiled, or their results.
var buildOutputs = []string{"target", "build", "_build", "obj", "bin", "out", "__pycache__", ".pytest_cache", ".gradle", ".turbo", ".nx", ".castellan"}

// copyCheckout copies a checkout's files. Ignored folders, such as those of dependencies, are linked and not copied.
func copyCheckout(ctx context.Context, from, to string) error {
	ignored := map[string]bool{}
	names, gitless := git.Repo{Dir: from}.Records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, name := range names {
		ignored[name] = true
	}
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		switch linked := ignored[name+"/"] || gitless != nil && slices.Contains(dependencyFolders, entry.Name()); {
		case entry.IsDir() && (entry.Name() == ".git" || linked):
			if linked && !slices.Contains(buildOutputs, entry.Name()) {
				err = os.Symlink(source, target)
			}
			if err == nil {
				err = fs.SkipDir
			}
		case entry.IsDir():
			err = os.Mkdir(target, 0o700)
		case entry.Type() == fs.ModeSymlink:
			if source, err = os.Readlink(source); err == nil {
				err = os.Symlink(source, target)
			}
		case entry.Type().IsRegular() && entry.Name() != ".git":
			err = copyFile(source, target)
		}
		return err
	})
}

// copyFile keeps a file's mode and its time, by which make knows what to build again.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // the check does without it in the checkout, too
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
