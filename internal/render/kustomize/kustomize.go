// Package kustomize runs the kustomize library on a read-only tree, in a child process that has limits on time and memory,
// and that fetches no URL, runs no program and keeps no schema between builds. Helm's library runs in the same children.
package kustomize

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/helm"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// MaxReads is the most files that one build may read, each time counted.
const MaxReads = 20_000

// maxOutput bounds the bytes of what one build gives.
const maxOutput = 2 * render.MaxUnitSize

// Error is why a build failed. It has a file and a line where those are known.
type Error struct{ contract.Problem }

func (e *Error) Error() string { return e.String() }

// ProblemOf returns an error of this package as a problem.
func ProblemOf(err error) contract.Problem {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Problem
	}
	return contract.Problem{Cause: yamldoc.Explain(err)}
}

// Documents returns what the kustomization in a directory builds, in build order. The lines
// of the documents are in no file.
func (b *Budget) Documents(build render.Build) ([]yamldoc.Document, error) {
	built, err := b.run(build, nil)
	if err != nil {
		return nil, err
	}
	var docs []yamldoc.Document
	size := 0
	for _, text := range built.Texts {
		parsed, problems := yamldoc.Parse(build.Dir, []byte(text))
		if len(problems) > 0 {
			return nil, &Error{contract.Problem{Cause: "in what kustomize builds: " + problems[0].Cause, Fix: problems[0].Fix}}
		}
		for _, doc := range parsed {
			if size += doc.Top().Size(); size > maxOutput {
				return nil, b.recordOverrun(build, tooLarge())
			}
		}
		docs = append(docs, parsed...)
	}
	return docs, nil
}

func (b *Budget) run(build render.Build, release *helm.Release) (result, error) {
	if err := b.admit(build); err != nil {
		return result{}, err
	}
	children.slots <- struct{}{}
	defer func() { <-children.slots }()
	// A build that it has waited for may have passed a limit.
	if err := b.admit(build); err != nil {
		return result{}, err
	}
	limit := b.limit()
	j := job{Dir: path.Join(root, build.Dir), Release: release, Time: limit.Time, Memory: limit.Memory, Parent: os.Getpid()}
	for attempt := 1; ; attempt++ {
		files := newGuard(build.Tree)
		r, err := children.run(j, files)
		b.charge(build, r.Took)
		exit, exited := errors.AsType[exitError](err)
		switch {
		case exited && exit.ExitCode() == exitTime:
			return result{}, b.recordOverrun(build, tooSlow(limit))
		case exited && exit.ExitCode() == exitMemory:
			return result{}, b.recordOverrun(build, tooMuchMemory(limit))
		case files.refusal != nil:
			return result{}, files.refusal
		case r.TooLarge:
			return result{}, b.recordOverrun(build, tooLarge())
		case r.Error != "":
			return result{}, files.explain(errors.New(r.Error))
		case err == nil:
			return r, nil
		case attempt > maxChildren:
			// Each idle child may have been killed, so the last attempt had a new one.
			return result{}, b.close(build.File, contract.Problem{
				Cause: "kustomize could not finish: " + yamldoc.Explain(err),
				Fix:   fmt.Sprintf("check that ztpflow may start a process, and that %d MiB of memory are free", limit.Memory>>20),
			})
		}
	}
}

// harmlessPhrase matches the parts of the library's messages that can hold no value.
var harmlessPhrase = regexp.MustCompile(`no (?:resource )?matches (?:for Id|strategic merge patch) "?[\w./\[\]-]+"?|` +
	`already registered id: [\w./\[\]-]+|wrong node kind: expected \w+ but got \w+|` +
	`unknown field "[\w-]+"|cycle detected|missing metadata\.name`)

// explain words an error of the library, which quotes whole objects and patches.
func (g *guard) explain(err error) error {
	cause := yamldoc.Explain(errors.New(rootPrefix.ReplaceAllString(err.Error(), "")))
	if g.secret {
		cause = "the message is withheld, since it may quote a Secret"
		if phrase := harmlessPhrase.FindString(err.Error()); phrase != "" {
			cause = phrase
		}
	}
	return &Error{contract.Problem{Cause: "kustomize: " + cause, Fix: "correct the kustomization or the patch"}}
}

var rootPrefix = regexp.MustCompile(root + `\b/?`)
