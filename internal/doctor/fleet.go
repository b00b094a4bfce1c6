package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const extractReference = "extract extra-manifest and source-crs from the ztp-site-generate image of your release, " +
	"and give their parent as --reference"

// fleet is what the repositories hold.
type fleet struct {
	findings []Finding
	// kinds are those that a server would apply.
	kinds map[contract.ObjectKind]bool
	// instances counts the sites that a ClusterInstance defines.
	instances map[wire.Renderer]int
	// lacksReference is the first problem that a reference directory would fix.
	lacksReference *contract.Problem
}

// readFleet fetches into a folder of its own, since a running server owns its mirrors.
func readFleet(ctx context.Context, s hubSettings, target *target) fleet {
	f := fleet{kinds: map[contract.ObjectKind]bool{}, instances: map[wire.Renderer]int{}}
	reference, unreadable := gitrepo.OpenReference(s.ReferenceDir)
	if unreadable != nil {
		reference, _ = gitrepo.OpenReference("") // An empty one cannot fail, and lets Git still be checked.
	}
	mirrors, err := os.MkdirTemp("", "ztpflow-doctor-")
	if err != nil {
		f.findings = append(f.findings, Finding{checkGit, Failed, err.Error(), "set TMPDIR to a folder that can be written"})
	} else {
		defer func() { _ = os.RemoveAll(mirrors) }() // What is left is in a temporary folder.
		for _, repo := range s.Repos {
			if _, reads := s.Paths[repo.Name]; !reads {
				continue
			}
			if loaded, unreadable := f.fetch(ctx, mirrors, s, repo, reference); loaded != nil {
				f.render(ctx, repo.Name, loaded, unreadable, target)
			}
		}
	}
	f.findings = append(f.findings, f.judgeReference(s.ReferenceDir, unreadable))
	return f
}

func (f *fleet) fetch(
	ctx context.Context, mirrors string, s hubSettings, r Repo, reference *gitrepo.Reference,
) (loaded *catalog.Catalog, unreadable []contract.Problem) {
	var head string
	var plan *gitrepo.Plan
	paths := map[string][]string{}
	for _, hub := range s.Hubs {
		if own, reads := hub.Paths[r.Name]; reads {
			paths[hub.Name] = own
		}
	}
	repo, err := gitrepo.Open(mirrors, r.Name, r.Remote, nil, reference)
	if err == nil {
		repo = repo.ForHubs(paths)[s.Name]
		err = repo.Restrict(gitrepo.Trust{SignersFile: r.SignersFile})
	}
	if err == nil {
		head, err = repo.Fetch(ctx)
	}
	if err == nil {
		loaded, err = repo.Catalog(ctx, head)
	}
	if err == nil {
		plan, err = repo.Plan(ctx, head, nil)
	}
	if err != nil {
		const fix = "check --repo, --branch and the credentials, and that this machine reaches the host"
		f.findings = append(f.findings, failure(checkGit, fmt.Errorf("%s: %w", r.Name, err), fix))
		return nil, nil
	}
	f.findings = append(f.findings, passed(checkGit, "%s: %s is at %.10s", r.Name, git.Redact(r.Remote.URL), head))
	return loaded, plan.Unreadable
}

func (f *fleet) render(ctx context.Context, name string, loaded *catalog.Catalog, unreadable []contract.Problem, target *target) {
	units := loaded.Units()
	results := make([]rendering, len(units))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, unit := range units {
		group.Go(func() error {
			results[i] = renderUnit(ctx, unit, target)
			return ctx.Err()
		})
	}
	if group.Wait() != nil {
		f.findings = append(f.findings, Finding{checkFiles, Failed, name + ": there was no time to render every unit", "raise --timeout"})
		return
	}
	problems := slices.Clone(unreadable)
	for _, result := range results {
		problems = append(problems, result.problems...)
		if result.renderer != "" {
			f.instances[result.renderer]++
		}
		for _, kind := range result.kinds {
			f.kinds[kind] = true
		}
	}
	problems = render.Distinct(problems)
	if i := slices.IndexFunc(problems, func(p contract.Problem) bool { return strings.Contains(p.Fix, render.ReferenceFix) }); i >= 0 {
		f.lacksReference = &problems[i]
	}
	f.findings = append(f.findings, judgeFiles(name, len(units), problems))
}

type rendering struct {
	kinds    []contract.ObjectKind
	problems []contract.Problem
	renderer wire.Renderer
}

// renderUnit renders for the hub if that answers, since it may hold templates or run the SiteConfig operator.
func renderUnit(ctx context.Context, unit *catalog.Unit, target *target) (result rendering) {
	if ctx.Err() != nil {
		return result
	}
	rendered, err := ingit.Rendered{}, errors.ErrUnsupported
	if target != nil {
		rendered, err = ingit.Render(ctx, unit, target.hub)
	}
	if err != nil {
		rendered.Objects, rendered.Problems = unit.Render(catalog.RenderOptions{})
	}
	for _, object := range rendered.Objects {
		result.kinds = append(result.kinds, object.Ref().ObjectKind)
	}
	result.problems, result.renderer = contract.Errors(rendered.Problems), rendered.Renderer
	return result
}

// judgeFiles only warns of a bad file, which stops no other.
func judgeFiles(name string, units int, problems []contract.Problem) Finding {
	const fix = "fix it and push; 'ztpflow validate' on a checkout lists every problem"
	switch {
	case units == 0 && len(problems) > 0:
		return Finding{checkFiles, Failed, fmt.Sprintf("%s: nothing can be read: %s", name, problems[0]), "check --path, or " + fix}
	case units == 0:
		const search = "check --branch and --path; a folder with no kustomization is not searched below its own files"
		return Finding{checkFiles, Warning, name + ": the branch defines nothing", search}
	case len(problems) > 0:
		return Finding{checkFiles, Warning, fmt.Sprintf("%s: error 1 of %d: %s", name, len(problems), problems[0]), fix}
	}
	return passed(checkFiles, "%s: every unit renders (%d)", name, units)
}

func (f *fleet) judgeReference(dir string, unreadable error) Finding {
	switch {
	case unreadable != nil:
		return Finding{checkReference, Failed, unreadable.Error(), extractReference}
	case f.lacksReference != nil:
		return Finding{checkReference, Failed, f.lacksReference.File + ": " + f.lacksReference.Cause, extractReference}
	case dir == "":
		return passed(checkReference, "none is given, and nothing that was read needs one")
	}
	var missing []string
	for _, folder := range []string{"extra-manifest", "source-crs"} {
		if entries, _ := os.ReadDir(filepath.Join(dir, folder)); len(entries) == 0 {
			missing = append(missing, folder)
		}
	}
	if len(missing) > 0 {
		return Finding{checkReference, Warning, fmt.Sprintf("%s has nothing in %s", dir, strings.Join(missing, " or ")), extractReference}
	}
	return passed(checkReference, "%s has extra-manifest and source-crs", dir)
}
